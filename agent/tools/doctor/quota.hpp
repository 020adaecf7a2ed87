#pragma once

#include <map>
#include <string>

#include "base/json.hpp"
#include "tools/doctor/check.hpp"

namespace hush::doctor {

// Amounts by their names in a ResourceQuota, such as "requests.cpu".
using Usage = std::map<std::string, long double>;

// Adds what the agent's container in `pod` is charged.
void add_agent_usage(Usage& usage, JsonView pod);

// The quota's limits that `extra` would break, on top of what is used now.
Issues check_quota(JsonView quota, const Usage& extra);

}  // namespace hush::doctor
