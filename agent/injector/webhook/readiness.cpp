#include "injector/webhook/readiness.hpp"

#include "injector/inject/container.hpp"

namespace hush::webhook {
namespace {

JsonView condition_of(JsonView pod, std::string_view type) {
  return pod["status"]["conditions"].find("type", type);
}

bool is_ready(JsonView pod, std::string_view list, JsonView container) {
  return pod["status"][list].find("name", container["name"].text())["ready"].is_true();
}

bool others_are_ready(JsonView pod) {
  return std::ranges::all_of(pod["spec"]["containers"].items(),
                             [&](JsonView each) { return is_ready(pod, "containerStatuses", each); }) &&
         std::ranges::all_of(pod["spec"]["initContainers"].items(), [&](JsonView each) {
           return inject::is_ours(each) || each["restartPolicy"].text() != "Always" ||
                  is_ready(pod, "initContainerStatuses", each);
         });
}

// The kubelet looks at the gates only once all containers are ready, so its reason says nothing of them.
bool gates_are_open(JsonView pod) {
  return std::ranges::all_of(pod["spec"]["readinessGates"].items(), [&](JsonView gate) {
    return condition_of(pod, gate["conditionType"].text())["status"].text() == "True";
  });
}

bool is_ours_down(JsonView pod) {
  return std::ranges::any_of(pod["spec"]["initContainers"].items(), [&](JsonView each) {
    return inject::is_our_sidecar(each) && !is_ready(pod, "initContainerStatuses", each);
  });
}

// Any other reason, or none, is somebody else's verdict. On a lost node, the node controller changes only the
// status of Ready.
bool blames_containers(JsonView condition) {
  return condition["status"].text() == "False" && condition["reason"].text() == "ContainersNotReady";
}

// Whoever adds a condition of their own also sends back the kubelet's last word, which may be from before the
// node was lost.
bool only_repeats_the_kubelet(JsonView pod, JsonView stored) {
  const auto same = [&](std::string_view key) {
    return pod["status"][key].value() == stored["status"][key].value();
  };
  return blames_containers(condition_of(stored, "Ready")) && same("containerStatuses") &&
         same("initContainerStatuses") && !same("conditions");
}

void decide(json::value& condition, bool ready, JsonView stored) {
  const JsonView earlier = condition_of(stored, JsonView(condition)["type"].text());
  const std::string_view status = ready ? "True" : "False";
  set(condition, "status", status);
  condition.as_object().erase("reason");
  condition.as_object().erase("message");
  if (!ready) set(condition, "reason", "ReadinessGatesNotReady");
  // So that the kubelet's next attempt changes nothing, and no event is sent.
  if (earlier["status"].text() == status)
    set(condition, "lastTransitionTime", earlier["lastTransitionTime"].copy());
}

}  // namespace

json::value ready_without_us(json::value pod, JsonView stored) {
  if (JsonView(pod)["metadata"]["deletionTimestamp"].exists() || !is_ours_down(pod) ||
      !others_are_ready(pod) || !blames_containers(condition_of(pod, "Ready")) ||
      only_repeats_the_kubelet(pod, stored)) {
    return pod;
  }
  const bool is_open = gates_are_open(pod);
  for (json::value& condition : ensure_list(pod.at("status"), "conditions")) {
    const std::string_view type = JsonView(condition)["type"].text();
    if (type == "Ready" || type == "ContainersReady") decide(condition, is_open || type != "Ready", stored);
  }
  return pod;
}

}  // namespace hush::webhook
