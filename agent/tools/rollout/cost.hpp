#pragma once

#include <string>

#include "tools/rollout/plan.hpp"

namespace hush::rollout {

// Why this replacement would cost too much, in data or in availability, or "". A cost that is acceptable goes
// into the step's note.
std::string why_not_replace(const Cluster& cluster, const Admission& admission, const Goal& goal,
                            status::WallTime now, Step& step);

}  // namespace hush::rollout
