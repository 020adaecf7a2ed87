#pragma once

#include "tools/doctor/facts.hpp"

namespace hush::doctor {

// Whether each Patroni pod would come back with an agent if it were deleted. It changes nothing.
// An installed webhook adds the agent itself. The facts' `config` stands in for one that is not installed,
// and is tried beside an installed one if the user has given it.
Task<std::vector<Check>> preflight(snapshot::Reader& reader, const Facts& facts, bool config_is_given);

}  // namespace hush::doctor
