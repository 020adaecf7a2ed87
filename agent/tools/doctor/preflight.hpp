#pragma once

#include <vector>

#include "injector/inject/config.hpp"
#include "tools/cluster/session.hpp"
#include "tools/doctor/check.hpp"

namespace hush::doctor {

// Whether each Patroni pod would come back with an agent if it were deleted. It changes nothing.
// An installed webhook adds the agent itself. `config` stands in for one that is not installed, and is tried
// beside an installed one if the user has given it.
Task<std::vector<Check>> preflight(cluster::Session& session, const inject::Config& config,
                                   bool config_is_given);

}  // namespace hush::doctor
