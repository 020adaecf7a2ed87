#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hush::doctor {

// Why the API server would not create a pod.
struct Refusal {
  enum class By : std::uint8_t { rbac, quota, limit_range, lost_restart_policy, policy };
  By by = By::policy;
  // Without the pod's name, so that equal refusals are equal.
  std::string cause;
};

// Kubernetes has one status code for most of these, and tells them apart only in its own words.
Refusal read_refusal(std::string_view words);

}  // namespace hush::doctor
