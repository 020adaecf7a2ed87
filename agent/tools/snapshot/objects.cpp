#include "tools/snapshot/objects.hpp"

#include <algorithm>

#include "base/names.hpp"
#include "injector/inject/config.hpp"
#include "injector/inject/container.hpp"
#include "injector/inject/detect.hpp"

namespace hush::snapshot {
namespace {

// The operators' own, and then Patroni's default.
constexpr std::array kScopeLabels{"postgres-operator.crunchydata.com/patroni", "stackgres.io/cluster-scope",
                                  "cluster.cpo.opensource.cybertec.at/name",
                                  "workloads.kubeblocks.io/instance", "cluster-name"};

// Of a sidecar whose image is on the node.
constexpr auto kLongestRestart = 20s;

JsonView first_of(JsonView one, JsonView other) {
  return one.exists() ? one : other;
}

std::string port_text(JsonView port) {
  return port.integer() ? std::to_string(*port.integer()) : port.str();
}

Container::Exit parse_exit(JsonView ended) {
  const auto code = ended["exitCode"].integer().value_or(0);
  const WallTime end = ended["finishedAt"].time().value_or(WallTime());
  return {code, ended["reason"].exists() ? ended["reason"].str() : "exit code " + std::to_string(code),
          std::chrono::floor<Duration>(end - ended["startedAt"].time().value_or(end))};
}

// In a pod that no preset knows, it is the one that was sent through the agent, or else the first.
std::string likeliest_container(JsonView pod) {
  const auto containers = pod["spec"]["containers"].items();
  for (const JsonView container : containers) {
    if (container["volumeMounts"].find("name", kTrustVolume).exists()) return container["name"].str();
  }
  return containers.empty() ? "" : JsonView(containers.front())["name"].str();
}

// The kubelet lists no time for a change of image, but the API server notes when each writer last wrote.
std::optional<WallTime> image_set_at(JsonView pod, std::string_view container) {
  const std::string key = std::string(R"(k:{"name":")").append(container).append(R"("})");
  for (const JsonView writer : pod["metadata"]["managedFields"].items()) {
    if (writer["fieldsV1"]["f:spec"]["f:initContainers"][key]["f:image"].exists())
      return writer["time"].time();
  }
  return std::nullopt;
}

// A lost node's pods keep their containers' last statuses, and only the condition's reason tells.
bool waits_only_for_us(JsonView pod, JsonView ready) {
  bool ours = false;
  for (const JsonView status : pod["status"]["initContainerStatuses"].items())
    ours = ours || (inject::is_ours(status) && !status["ready"].is_true());
  const auto is_fine = [](JsonView status) { return status["ready"].is_true() || inject::is_ours(status); };
  const auto statuses = pod["status"]["containerStatuses"].items();
  return ours && ready["reason"].text() == "ContainersNotReady" && !statuses.empty() &&
         std::ranges::all_of(statuses, is_fine);
}

}  // namespace

const Presets& built_in_presets() {
  static const inject::Config kDefaults = inject::parse_config("", {});
  return *kDefaults.presets;
}

Labels to_labels(JsonView map) {
  Labels labels;
  for (const auto& label : map.members()) labels.emplace(label.key(), JsonView(label.value()).text());
  return labels;
}

bool contains(JsonView list, std::string_view text) {
  return std::ranges::any_of(list.items(), [text](JsonView item) { return item.text() == text; });
}

bool has_labels(const Labels& labels, const Labels& wanted) {
  return std::ranges::includes(labels, wanted);
}

JsonView container_of(JsonView pod, std::string_view name) {
  const JsonView spec = pod["spec"];
  return first_of(spec["initContainers"].find("name", name), spec["containers"].find("name", name));
}

bool is_ready(JsonView pod) {
  return pod["status"]["conditions"].find("type", "Ready")["status"].text() == "True";
}

Container parse_container(JsonView pod, std::string_view name) {
  const JsonView init = pod["spec"]["initContainers"].find("name", name);
  const JsonView status = first_of(pod["status"]["initContainerStatuses"].find("name", name),
                                   pod["status"]["containerStatuses"].find("name", name));
  Container container{.name = std::string(name),
                      .image = container_of(pod, name)["image"].str(),
                      .id = status["containerID"].str(),
                      .is_init = init.exists() && init["restartPolicy"].text() != "Always",
                      .ready = status["ready"].is_true(),
                      .fault = status["state"]["waiting"]["reason"].str(),
                      .restarts = status["restartCount"].integer().value_or(0)};
  if (const JsonView running = status["state"]["running"];
      running.exists() || (!status.exists() && is_ready(pod)))
    container.running_since = running["startedAt"].time().value_or(WallTime());
  if (const JsonView last = status["lastState"]["terminated"]; last.exists()) {
    container.last_exit = parse_exit(last);
    const auto set_at = image_set_at(pod, name);
    container.has_new_image = set_at && set_at >= last["startedAt"].time();
  }
  if (container.fault == "PodInitializing" || container.fault == "ContainerCreating") container.fault.clear();
  container.stuck = !container.fault.empty();
  // Between two back-offs, the kubelet shows a container that keeps crashing as terminated.
  if (const JsonView ended = status["state"]["terminated"]; ended.exists()) {
    container.last_exit = parse_exit(ended);
    container.fault = container.last_exit->reason;
    // For an init container that has ended well, it never shows a failed pull or a back-off.
    const bool stays_down = init.exists() && !container.is_init &&
                            ended["finishedAt"].time() < std::chrono::system_clock::now() - kLongestRestart;
    container.stuck = container.last_exit->code == 0 ? stays_down : container.restarts >= 2;
  }
  return container;
}

bool is_finished(JsonView pod) {
  const std::string_view phase = pod["status"]["phase"].text();
  return phase == "Succeeded" || phase == "Failed";
}

bool runs_patroni(JsonView pod, const Presets& presets) {
  // A Job that shares Patroni's variables is no member, even if it was given an agent.
  if (pod["metadata"]["ownerReferences"].find("kind", "Job").exists()) return false;
  if (pod.label(kAgentLabel).exists()) return true;
  if (pod.annotation(kSkippedAnnotation).text().starts_with("other_store:")) return false;
  const auto found = inject::detect(pod, presets);
  const auto* skip = std::get_if<inject::Skip>(&found);
  return skip == nullptr ||
         (skip->reason != inject::SkipReason::no_patroni && skip->reason != inject::SkipReason::other_store);
}

std::string scope_of(JsonView object) {
  for (const JsonView container : object["spec"]["containers"].items()) {
    for (const char* variable : {"PATRONI_KUBERNETES_SCOPE_LABEL", "KUBERNETES_SCOPE_LABEL"}) {
      const JsonView label = object.label(inject::literal_variable(container, variable));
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

Pod parse_pod(JsonView pod, const Presets& presets) {
  const JsonView metadata = pod["metadata"];
  const JsonView owner = metadata["ownerReferences"].find("kind", "StatefulSet");
  const JsonView ready = pod["status"]["conditions"].find("type", "Ready");
  const JsonView scheduled = pod["status"]["conditions"].find("type", "PodScheduled");
  Pod result{.name_space = pod.namespace_name(),
             .name = pod.name(),
             .uid = metadata["uid"].str(),
             .created = metadata["creationTimestamp"].time().value_or(WallTime()),
             .node = pod["spec"]["nodeName"].str(),
             .ip = pod["status"]["podIP"].str(),
             .service_account = pod["spec"]["serviceAccountName"].str(),
             .labels = to_labels(metadata["labels"]),
             .annotations = to_labels(metadata["annotations"]),
             .ready = is_ready(pod),
             .terminating = metadata["deletionTimestamp"].exists()};
  result.ready_but_for_us = result.ready || waits_only_for_us(pod, ready);
  if (owner["apiVersion"].text() == "apps/v1" && owner["controller"].is_true())
    result.stateful_set = owner["name"].str();
  if (scheduled["status"].text() == "False")
    result.unschedulable = first_of(scheduled["message"], scheduled["reason"]).str();
  for (const JsonView container : inject::other_containers(pod["spec"])) {
    for (const JsonView port : container["ports"].items())
      result.ports.insert(result.ports.end(), {port["name"].str(), port_text(port["containerPort"])});
  }

  const auto found = inject::detect(pod, presets);
  const auto* detected = std::get_if<inject::Detected>(&found);
  if (detected != nullptr) result.preset = detected->preset->name;
  result.patroni = parse_container(
      pod, detected == nullptr ? likeliest_container(pod) : detected->container["name"].str());
  if (container_of(pod, kSidecar).exists()) result.agent = parse_container(pod, kSidecar);
  if (container_of(pod, kSpare).exists()) result.spare = parse_container(pod, kSpare);
  const boost::json::value settings = parse_json(pod.annotation(kSettingsAnnotation).text());
  const JsonView flag = container_of(pod, kSidecar)["env"].find("name", "HUSH_STORE")["value"];
  result.reports_to_config_map =
      first_of(pod.annotation("patroni-hush/store"), first_of(JsonView(settings)["store"], flag)).text() ==
      "configmap";
  return result;
}

StatefulSet parse_stateful_set(JsonView set, std::int64_t ordinal, const Pod* pod) {
  const JsonView spec = set["spec"];
  const JsonView strategy = spec["updateStrategy"];
  StatefulSet result{.name = set.name(),
                     .uid = set["metadata"]["uid"].str(),
                     .ordinal = ordinal,
                     .ordered = spec["podManagementPolicy"].text() == "OrderedReady",
                     .on_delete = strategy["type"].text() == "OnDelete",
                     .below_partition = ordinal - spec["ordinals"]["start"].integer().value_or(0) <
                                        strategy["rollingUpdate"]["partition"].integer().value_or(0)};
  result.next_revision = set["status"][result.below_partition ? "currentRevision" : "updateRevision"].str();
  result.outdated =
      pod != nullptr &&
      (set["status"]["observedGeneration"].integer() != set["metadata"]["generation"].integer() ||
       value_of(pod->labels, "controller-revision-hash") != result.next_revision);
  return result;
}

Service parse_service(JsonView service, const std::vector<JsonView>& slices) {
  const JsonView spec = service["spec"];
  Service result{.name = service.name(),
                 .selector = to_labels(spec["selector"]),
                 .headless = spec["clusterIP"].text() == "None",
                 .publishes_unready = spec["publishNotReadyAddresses"].is_true()};
  for (const JsonView port : spec["ports"].items()) {
    if (port["port"].integer() == inject::kPostgresPort)
      result.postgres_target = port_text(port["targetPort"]);
  }
  for (const JsonView slice : slices) {
    if (slice.label("kubernetes.io/service-name").text() != result.name) continue;
    if (!result.served) result.served.emplace();
    if (is_mirrored_slice(slice)) result.mirrored_renewal = slice.annotation("renewTime").time();
    for (const JsonView endpoint : slice["endpoints"].items()) {
      if (endpoint["conditions"]["ready"].value() != false)
        result.served->push_back(endpoint["targetRef"]["name"].str());
    }
  }
  return result;
}

}  // namespace hush::snapshot
