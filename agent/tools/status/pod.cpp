#include "tools/status/pod.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/names.hpp"
#include "base/text.hpp"
#include "injector/inject/config.hpp"
#include "injector/inject/detect.hpp"

namespace hush::status {
namespace {

// The operators' own, and then Patroni's default.
constexpr std::array kScopeLabels{"postgres-operator.crunchydata.com/patroni", "stackgres.io/cluster-scope",
                                  "cluster.cpo.opensource.cybertec.at/name",
                                  "workloads.kubeblocks.io/instance", "cluster-name"};
// A mistyped count of replicas must not fill the screen.
constexpr std::size_t kMostMissing = 20;

JsonView find_in(JsonView parent, std::string_view init_list, std::string_view regular_list,
                 std::string_view name) {
  const JsonView found = parent[init_list].find("name", name);
  return found.exists() ? found : parent[regular_list].find("name", name);
}

// The name that Patroni gives the pod's leader lock, as far as the labels show it.
std::string database_of(JsonView pod, const std::string& stateful_set) {
  const std::string scope = scope_of(pod);
  const std::string group = pod.label("citus-group").str();
  if (scope.empty()) return stateful_set;
  return group.empty() ? scope : scope + "-" + group;
}

// Empty if no built-in preset knows the pod.
std::string detected_container(JsonView pod) {
  static const inject::Config kDefaults = inject::parse_config("", {});
  const auto found = inject::detect(pod, *kDefaults.presets);
  const auto* detected = std::get_if<inject::Detected>(&found);
  return detected == nullptr ? "" : detected->container["name"].str();
}

bool tells_replication_state(JsonView status) {
  const JsonView text = status["version"].exists() ? status["version"] : status["patroni"]["version"];
  std::vector<int> version;
  for (const auto part : split(text.text(), '.')) version.push_back(parse_integer<int>(part).value_or(0));
  return version >= std::vector{3, 0, 4};
}

}  // namespace

JsonView container_of(JsonView pod, std::string_view name) {
  return find_in(pod["spec"], "initContainers", "containers", name);
}

JsonView container_status_of(JsonView pod, std::string_view name) {
  return find_in(pod["status"], "initContainerStatuses", "containerStatuses", name);
}

std::string likeliest_container(JsonView pod) {
  const auto containers = pod["spec"]["containers"].items();
  for (const JsonView container : containers) {
    if (container["volumeMounts"].find("name", kTrustVolume).exists()) return container["name"].str();
  }
  return containers.empty() ? "" : JsonView(containers.front())["name"].str();
}

std::string why_down(JsonView container_status) {
  if (const JsonView ended = container_status["state"]["terminated"]; ended.exists()) {
    return ended["reason"].exists() ? ended["reason"].str()
                                    : "exit code " + std::to_string(ended["exitCode"].integer().value_or(0));
  }
  const std::string waiting = container_status["state"]["waiting"]["reason"].str();
  return waiting == "PodInitializing" || waiting == "ContainerCreating" ? "" : waiting;
}

bool is_finished(JsonView pod) {
  const std::string_view phase = pod["status"]["phase"].text();
  return phase == "Succeeded" || phase == "Failed";
}

std::string scope_of(JsonView object) {
  for (const JsonView container : object["spec"]["containers"].items()) {
    for (const char* variable : {"PATRONI_KUBERNETES_SCOPE_LABEL", "KUBERNETES_SCOPE_LABEL"}) {
      const JsonView label = object.label(container["env"].find("name", variable)["value"].text());
      if (label.exists()) return label.str();
    }
  }
  for (const char* label : kScopeLabels) {
    if (object.label(label).exists()) return object.label(label).str();
  }
  return "";
}

bool is_mirrored_slice(JsonView object) {
  return object.label("endpointslice.kubernetes.io/managed-by").text() ==
         "endpointslicemirroring-controller.k8s.io";
}

void take_status(PodSummary& pod, JsonView status) {
  pod.role = status["role"].text() == "master" ? "primary" : status["role"].str();
  pod.state = status["state"].str();
  if (const auto timeline = status["timeline"].integer())
    pod.timeline = static_cast<std::uint32_t>(*timeline);
  pod.paused = status["pause"].is_true();
  pod.may_use_archive = pod.role == "standby_leader" || status["tags"]["nostream"].is_true();
  pod.may_be_delayed =
      status["tags"]["nofailover"].is_true() || status["tags"]["failover_priority"].integer() == 0;
  pod.replication = status["replication_state"].str();
  if (pod.replication.empty() && pod.state == "running" && pod.role != "primary")
    pod.replication = tells_replication_state(status) ? kNotStreaming : kReplicationUnknown;
}

PodSummary summarise(JsonView pod) {
  const JsonView ready = pod["status"]["conditions"].find("type", "Ready");
  const JsonView owners = pod["metadata"]["ownerReferences"];
  PodSummary summary{.name_space = pod.namespace_name(),
                     .name = pod.name(),
                     .uid = pod["metadata"]["uid"].str(),
                     .created = pod["metadata"]["creationTimestamp"].time().value_or(WallTime()),
                     .node = pod["spec"]["nodeName"].str(),
                     .ready = !ready.exists() || ready["status"].text() == "True",
                     .stateful_set = owners.find("kind", "StatefulSet")["name"].str()};

  const boost::json::value annotation = parse_json(pod.annotation("status").text());
  const JsonView status = annotation;
  const bool writes_status = status["api_url"].exists() || status["conn_url"].exists();
  if (writes_status) take_status(summary, status);
  summary.api_url = status["api_url"].str();
  summary.cluster = scope_of(pod);
  summary.database = database_of(pod, summary.stateful_set);

  const JsonView agent = container_of(pod, kSidecar);
  summary.has_agent = agent.exists() && (writes_status || pod.label(kAgentLabel).exists());
  summary.image = agent["image"].str();
  summary.agent_down = !why_down(container_status_of(pod, kSidecar)).empty();
  summary.spare_down = !why_down(container_status_of(pod, kSpare)).empty();

  const bool in_job = owners.find("kind", "Job").exists();
  summary.is_member = (writes_status || (summary.has_agent && !in_job)) && !is_finished(pod);
  summary.patroni_container = detected_container(pod);
  if (summary.patroni_container.empty() && summary.is_member)
    summary.patroni_container = likeliest_container(pod);
  summary.patroni_down = why_down(container_status_of(pod, summary.patroni_container));
  return summary;
}

std::optional<SetSummary> summarise_set(JsonView stateful_set) {
  if (stateful_set["metadata"]["deletionTimestamp"].exists()) return std::nullopt;
  const JsonView model = stateful_set["spec"]["template"];
  return SetSummary{.name_space = stateful_set.namespace_name(),
                    .name = stateful_set.name(),
                    .cluster = scope_of(model),
                    .database = database_of(model, stateful_set.name()),
                    .runs_patroni = !detected_container(model).empty(),
                    .first_ordinal = stateful_set["spec"]["ordinals"]["start"].integer().value_or(0),
                    .wanted = stateful_set["spec"]["replicas"].integer().value_or(1),
                    .existing = stateful_set["status"]["replicas"].integer().value_or(0)};
}

std::vector<std::string> missing_pods(const SetSummary& set, const std::vector<const PodSummary*>& members) {
  std::set<std::string> present;
  for (const PodSummary* pod : members) {
    if (pod->stateful_set == set.name) present.insert(pod->name);
  }
  // If it has pods and none of them is a member, it is no business of ours.
  if (present.empty() && (!set.runs_patroni || set.existing > 0)) return {};
  std::vector<std::string> missing;
  for (std::int64_t i = 0; i < set.wanted && missing.size() < kMostMissing; ++i) {
    std::string name = set.name + "-" + std::to_string(set.first_ordinal + i);
    if (!present.contains(name)) missing.push_back(std::move(name));
  }
  return missing;
}

}  // namespace hush::status
