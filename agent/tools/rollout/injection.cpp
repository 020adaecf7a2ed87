#include "tools/rollout/injection.hpp"

#include <map>

#include "base/names.hpp"
#include "base/text.hpp"

namespace hush::rollout {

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

std::string_view requested_image(JsonView pod) {
  const JsonView noted = pod.annotation(kRequestedImageAnnotation);
  return (noted.exists() && has_agent(pod) ? noted : our_container(pod, kSidecar)["image"]).text();
}

bool awaits_restart(JsonView pod, std::string_view container) {
  const JsonView status = our_container_status(pod, container);
  const std::string_view doomed = pod.annotation(kRestartingAnnotation).text();
  return status["state"]["running"].exists() && !doomed.empty() && doomed == status["containerID"].text();
}

bool is_up(JsonView pod, std::string_view container) {
  const JsonView status = our_container_status(pod, container);
  return status["state"]["running"].exists() && status["ready"].is_true() && !awaits_restart(pod, container);
}

std::string why_stuck(JsonView container_status) {
  const std::string reason = container_status["state"]["waiting"]["reason"].str();
  const bool stuck = reason.ends_with("BackOff") || reason.starts_with("Err") || reason.ends_with("Error") ||
                     reason == "InvalidImageName";
  return stuck ? reason : "";
}

std::string why_broken(JsonView pod) {
  for (const std::string& container : our_containers(pod)) {
    const JsonView status = our_container_status(pod, container);
    std::string reason = why_stuck(status);
    // Between two back-offs, the kubelet shows a container that keeps crashing as terminated.
    if (status["state"]["terminated"]["exitCode"].integer().value_or(0) != 0 &&
        status["restartCount"].integer() >= 2)
      reason = "CrashLoopBackOff";
    if (!reason.empty()) return std::string("cannot start ").append(container).append(" (" + reason + ")");
  }
  return "";
}

std::optional<bool> restarts_sidecars(std::string_view version) {
  const auto parts = split(version, '.');
  const auto minor = parts.size() > 2 && parts[0] == "v1" ? parse_integer<int>(parts[1]) : std::nullopt;
  // https://github.com/kubernetes/kubernetes/pull/126525
  return minor ? std::optional(*minor >= 32) : std::nullopt;
}

bool is_changing(const boost::json::array& webhook_pods, std::chrono::system_clock::time_point now) {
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
