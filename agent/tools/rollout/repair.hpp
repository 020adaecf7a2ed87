#pragma once

#include "tools/rollout/plan.hpp"

// The order of steps in a cluster that is unhealthy because of us, and cannot be waited for.
namespace hush::rollout {

// Moves a step that mends one of our containers to the front, and marks it as a repair. Returns false if
// there is none that is safe just now.
bool put_repair_first(const Cluster& cluster, const Limits& limits, std::vector<Step>& steps);

}  // namespace hush::rollout
