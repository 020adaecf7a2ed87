#pragma once

#include "tools/doctor/check.hpp"
#include "tools/doctor/database.hpp"

namespace hush::doctor {

// Positions come from Patroni's REST API or the agents' reports. A hushed pod's annotation has none.
Issues replicating(const Database& database, status::WallTime now);

}  // namespace hush::doctor
