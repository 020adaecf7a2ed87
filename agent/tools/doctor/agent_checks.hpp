#pragma once

#include <vector>

#include "tools/doctor/check.hpp"
#include "tools/doctor/facts.hpp"

namespace hush::doctor {

// From the agents' reports to the pods' writes: whether agents that run do their job.
std::vector<Check> check_agents(const Facts& facts);

}  // namespace hush::doctor
