#include "tools/status/pod.hpp"

#include <array>

#include "base/names.hpp"

namespace hush::status {
namespace {

// The operators' own, and then Patroni's default.
constexpr std::array kScopeLabels{"postgres-operator.crunchydata.com/patroni", "stackgres.io/cluster-scope",
                                  "cluster.cpo.opensource.cybertec.at/name",
                                  "workloads.kubeblocks.io/instance", "cluster-name"};

JsonView find_in(JsonView parent, std::string_view init_list, std::string_view regular_list,
                 std::string_view name) {
  const JsonView found = parent[init_list].find("name", name);
  return found.exists() ? found : parent[regular_list].find("name", name);
}

std::string scope_of(JsonView pod) {
  for (const JsonView container : pod["spec"]["containers"].items()) {
    for (const char* variable : {"PATRONI_KUBERNETES_SCOPE_LABEL", "KUBERNETES_SCOPE_LABEL"}) {
      const JsonView label = pod.label(container["env"].find("name", variable)["value"].text());
      if (label.exists()) return label.str();
    }
  }
  for (const char* label : kScopeLabels) {
    if (pod.label(label).exists()) return pod.label(label).str();
  }
  return "";
}

// A container that has yet to start is not down.
bool is_down(JsonView container) {
  const std::string_view waiting = container["state"]["waiting"]["reason"].text();
  return container["state"]["terminated"].exists() ||
         (!waiting.empty() && waiting != "PodInitializing" && waiting != "ContainerCreating");
}

}  // namespace

JsonView container_of(JsonView pod, std::string_view name) {
  return find_in(pod["spec"], "initContainers", "containers", name);
}

JsonView container_status_of(JsonView pod, std::string_view name) {
  return find_in(pod["status"], "initContainerStatuses", "containerStatuses", name);
}

bool is_finished(JsonView pod) {
  const std::string_view phase = pod["status"]["phase"].text();
  return phase == "Succeeded" || phase == "Failed";
}

PodSummary summarise(JsonView pod) {
  const JsonView ready = pod["status"]["conditions"].find("type", "Ready");
  PodSummary summary{.name_space = pod.namespace_name(),
                     .name = pod.name(),
                     .uid = pod["metadata"]["uid"].str(),
                     .created = pod["metadata"]["creationTimestamp"].time().value_or(WallTime()),
                     .node = pod["spec"]["nodeName"].str(),
                     .ready = !ready.exists() || ready["status"].text() == "True"};

  const boost::json::value annotation = parse_json(pod.annotation("status").text());
  const JsonView status = annotation;
  const bool writes_status = status["api_url"].exists() || status["conn_url"].exists();
  const JsonView agent = container_of(pod, kSidecar);
  const bool in_job = pod["metadata"]["ownerReferences"].find("kind", "Job").exists();
  summary.has_agent = agent.exists() && (writes_status || pod.label(kAgentLabel).exists());
  summary.is_member = (writes_status || (summary.has_agent && !in_job)) && !is_finished(pod);

  summary.cluster = scope_of(pod);
  summary.role = status["role"].text() == "master" ? "primary" : status["role"].str();
  summary.state = status["state"].str();
  if (const auto timeline = status["timeline"].integer())
    summary.timeline = static_cast<std::uint32_t>(*timeline);
  summary.image = agent["image"].str();
  summary.agent_down = is_down(container_status_of(pod, kSidecar));
  summary.spare_down = is_down(container_status_of(pod, kSpare));
  return summary;
}

}  // namespace hush::status
