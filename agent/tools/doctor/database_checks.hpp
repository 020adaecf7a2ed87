#pragma once

#include <vector>

#include "tools/doctor/check.hpp"
#include "tools/doctor/database.hpp"

namespace hush::doctor {

// Whether the databases are well, with or without agents.
std::vector<Check> check_databases(const Databases& databases);

}  // namespace hush::doctor
