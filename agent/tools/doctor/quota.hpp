#pragma once

#include <map>
#include <string>

#include "base/json.hpp"
#include "tools/doctor/check.hpp"

namespace hush::doctor {

// Amounts by their names in a ResourceQuota, such as "requests.cpu".
using Usage = std::map<std::string, long double>;

// Adds what our containers in `pod` are charged, less what they are in the pod that it would replace.
void add_agent_usage(Usage& usage, JsonView pod, JsonView replaced = {});

// "300m of CPU and 288 MiB of memory"
std::string describe_requests(Usage usage);

// The quota's limits that `extra` would break, on top of what is used now.
Issues check_quota(JsonView quota, const Usage& extra);

}  // namespace hush::doctor
