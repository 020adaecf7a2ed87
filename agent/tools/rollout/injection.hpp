#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"

// Our part of a pod: what it has, and how that differs from what it should have.
namespace hush::rollout {

// The ID of the container that an upgrade in place is to end, and when that was asked for. By these any later
// run can tell whether the kubelet has got round to it.
inline constexpr std::string_view kRestartingAnnotation = "rollout.patroni-hush/restarting";
inline constexpr std::string_view kRestartingSinceAnnotation = "rollout.patroni-hush/restarting-since";

// One of our containers in a pod or a pod template.
JsonView our_container(JsonView pod, std::string_view name);
JsonView our_container_status(JsonView pod, std::string_view name);
bool has_agent(JsonView pod);

// Those that the pod has, in the order in which they start.
std::vector<std::string> our_containers(JsonView pod);

// The agent's image as the chart names it, or "" if the pod has no agent.
std::string_view requested_image(JsonView pod);

// Whether the container has been given another image, and still runs the old one.
bool awaits_restart(JsonView pod, std::string_view container);

// Whether the container runs, and is not about to be restarted with another image.
bool is_up(JsonView pod, std::string_view container);

// Why a container does not start, such as "ImagePullBackOff", or "" if there is no sign that it will not.
std::string why_stuck(JsonView container_status);

// "cannot start patroni-hush (CrashLoopBackOff)", or "" if neither of our containers is in such a state.
std::string why_broken(JsonView pod);

// Whether a kubelet of this version, such as "v1.31.4-eks", restarts a sidecar that is given a new image.
// Empty if the text is no version.
std::optional<bool> restarts_sidecars(std::string_view version);

// Whether pods from two revisions of the webhook's Deployment may answer. `helm upgrade --wait` returns while
// the old ones are still terminating, and the API server goes on using its connections to them.
bool is_changing(const boost::json::array& webhook_pods, std::chrono::system_clock::time_point now);

}  // namespace hush::rollout
