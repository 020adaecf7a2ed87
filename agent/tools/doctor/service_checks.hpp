#pragma once

#include "tools/doctor/check.hpp"
#include "tools/doctor/database.hpp"

namespace hush::doctor {

// Whether each Service that is meant for the primary sends new clients to it, and to no other member.
Issues reachable_primary(const Database& database, status::WallTime now);

}  // namespace hush::doctor
