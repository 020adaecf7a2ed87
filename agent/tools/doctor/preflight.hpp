#pragma once

#include <vector>

#include "injector/inject/config.hpp"
#include "tools/cluster/session.hpp"
#include "tools/doctor/check.hpp"

namespace hush::doctor {

// Whether each Patroni pod would come back with an agent if it were deleted. It changes nothing.
Task<std::vector<Check>> preflight(cluster::Session& session, const inject::Config& config);

// A live pod as its controller would submit it again, under a name that is free.
boost::json::value as_new(const boost::json::value& pod);

}  // namespace hush::doctor
