#pragma once

#include <string>
#include <vector>

#include "tools/doctor/check.hpp"
#include "tools/doctor/facts.hpp"

namespace hush::doctor {

// From the cluster's version to the pods' containers: whether agents get to run at all.
std::vector<Check> check_installation(const Facts& facts);

Check check_version(const std::string& version);

// What to do about a pod that the injector leaves alone, by the label of its reason.
std::string fix_for_skip(std::string_view label);

}  // namespace hush::doctor
