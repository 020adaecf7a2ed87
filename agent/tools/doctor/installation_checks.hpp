#pragma once

#include "tools/doctor/facts.hpp"

namespace hush::doctor {

// From the cluster's version to the agents' permissions: whether agents get to run at all.
std::vector<Check> check_installation(const Facts& facts);

Check check_version(const std::string& version);

}  // namespace hush::doctor
