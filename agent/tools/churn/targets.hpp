#pragma once

#include <string>
#include <vector>

#include "base/result.hpp"

namespace hush::churn {

struct Target {
  std::string resource;  // as typed
  std::string name;      // empty for all

  bool operator==(const Target&) const = default;
};

// The arguments of `kubectl get`: "pods,svc", "pod web db", or "pod/web svc/db". None means all pods.
Result<std::vector<Target>> parse_targets(const std::vector<std::string>& words);

}  // namespace hush::churn
