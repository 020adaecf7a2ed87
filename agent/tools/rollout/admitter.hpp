#pragma once

#include "tools/rollout/plan.hpp"

namespace hush::rollout {

// Asks the API server, and through it every webhook and policy, what would become of a rollout's requests.
// It makes only dry runs. `cluster` must come from this reader.
Task<Admissions> admit(const snapshot::Reader& reader, Cluster cluster, Goal goal);

}  // namespace hush::rollout
