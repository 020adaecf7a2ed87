#include "tools/rollout/injection.hpp"

#include <map>
#include <set>

#include "base/names.hpp"

namespace hush::rollout {
namespace {

namespace json = boost::json;

using Traits = std::map<std::string, json::value>;

// Whatever the injector decides, but for the image. Other webhooks add variables and mounts of their own,
// which may differ from pod to pod, and the token's volume has a random name.
Traits traits_of(JsonView pod, std::string_view name) {
  const JsonView container = our_container(pod, name);
  Traits traits;
  for (const char* field : {"command", "args", "imagePullPolicy", "restartPolicy", "ports", "lifecycle",
                            "startupProbe", "resources", "securityContext"}) {
    traits[field] = container[field].copy();
  }
  for (const JsonView variable : container["env"].items()) {
    const std::string key = variable["name"].str();
    if (key.starts_with("HUSH_") || key == "PGUSER" || key == "PGPASSWORD") traits[key] = variable.copy();
  }
  for (const JsonView mount : container["volumeMounts"].items()) {
    const std::string path = mount["mountPath"].str();
    if (!path.starts_with("/run/patroni-hush/")) continue;
    const std::string_view volume = mount["name"].text();
    const JsonView ours =
        volume.starts_with(kSidecar) ? pod["spec"]["volumes"].find("name", volume) : JsonView();
    traits[path] = json::array{mount["subPath"].copy(), mount["readOnly"].copy(), ours.copy()};
  }
  return traits;
}

}  // namespace

JsonView our_container(JsonView pod, std::string_view name) {
  return pod["spec"]["initContainers"].find("name", name);
}

JsonView our_container_status(JsonView pod, std::string_view name) {
  return pod["status"]["initContainerStatuses"].find("name", name);
}

bool has_agent(JsonView pod) {
  return our_container(pod, kSidecar).exists();
}

std::vector<std::string> our_containers(JsonView pod) {
  std::vector<std::string> names;
  for (const std::string_view name : {kSpare, kSidecar}) {
    if (our_container(pod, name).exists()) names.emplace_back(name);
  }
  return names;
}

std::vector<std::string> differences(JsonView pod, JsonView wanted) {
  if (our_containers(pod) != our_containers(wanted)) return {"the spare"};
  std::set<std::string> found;
  for (const std::string& name : our_containers(wanted)) {
    Traits present = traits_of(pod, name);
    Traits future = traits_of(wanted, name);
    for (const auto& [key, value] : future) {
      if (present[key] != value) found.insert(key);
    }
    for (const auto& [key, value] : present) {
      if (future[key] != value) found.insert(key);
    }
  }
  if (pod["spec"]["hostAliases"].value() != wanted["spec"]["hostAliases"].value())
    found.insert("hostAliases");
  return {found.begin(), found.end()};
}

bool is_up(JsonView pod, std::string_view container) {
  const JsonView status = our_container_status(pod, container);
  const std::string_view doomed = pod.annotation(kRestartingAnnotation).text();
  return status["state"]["running"].exists() && status["ready"].is_true() &&
         (doomed.empty() || doomed != status["containerID"].text());
}

std::string why_stuck(JsonView container_status) {
  const std::string reason = container_status["state"]["waiting"]["reason"].str();
  const bool stuck = reason.ends_with("BackOff") || reason.starts_with("Err") || reason.ends_with("Error") ||
                     reason == "InvalidImageName";
  return stuck ? reason : "";
}

bool is_changing(const json::array& webhook_pods, std::chrono::system_clock::time_point now) {
  std::map<std::string, std::string_view> revisions;
  for (const JsonView pod : webhook_pods) {
    const std::string_view phase = pod["status"]["phase"].text();
    const std::string_view revision = pod.label("pod-template-hash").text();
    // One that has outlived its grace period is on a node that was lost.
    const auto end = pod["metadata"]["deletionTimestamp"].time();
    if (revision.empty() || phase == "Failed" || phase == "Succeeded" || (end && *end < now)) continue;
    const std::string release = pod.namespace_name() + "/" + pod.label("app.kubernetes.io/instance").str();
    if (revisions.emplace(release, revision).first->second != revision) return true;
  }
  return false;
}

}  // namespace hush::rollout
