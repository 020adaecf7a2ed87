#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"

// Our part of a pod: what it has, and how that differs from what it should have.
namespace hush::rollout {

// Holds the ID of the container that an upgrade in place is to end, so that any later run can tell whether
// the kubelet has got round to it.
inline constexpr std::string_view kRestartingAnnotation = "rollout.patroni-hush/restarting";

// One of our containers in a pod or a pod template.
JsonView our_container(JsonView pod, std::string_view name);
JsonView our_container_status(JsonView pod, std::string_view name);
bool has_agent(JsonView pod);

// Those that the pod has, in the order in which they start.
std::vector<std::string> our_containers(JsonView pod);

// What the pod must be replaced for, such as "HUSH_MODE". Empty if at most our images differ.
std::vector<std::string> differences(JsonView pod, JsonView wanted);

// Whether the container runs, and is not about to be restarted with another image.
bool is_up(JsonView pod, std::string_view container);

// Why a container does not start, such as "ImagePullBackOff", or "" if there is no sign that it will not.
std::string why_stuck(JsonView container_status);

// Whether pods from two revisions of the webhook's Deployment may answer. `helm upgrade --wait` returns while
// the old ones are still terminating, and the API server goes on using its connections to them.
bool is_changing(const boost::json::array& webhook_pods, std::chrono::system_clock::time_point now);

}  // namespace hush::rollout
