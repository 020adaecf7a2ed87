#pragma once

#include <vector>

#include "doctor/check.hpp"
#include "inject/config.hpp"
#include "session/session.hpp"

namespace hush::doctor {

// Whether each Patroni pod would come back with an agent if it were deleted. It changes nothing.
Task<std::vector<Check>> preflight(session::Session& session, const inject::Config& config);

// A live pod as its controller would submit it again, under a name that is free.
boost::json::value as_new(const boost::json::value& pod);

}  // namespace hush::doctor
