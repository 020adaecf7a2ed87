#pragma once

#include "tools/doctor/facts.hpp"

namespace hush::doctor {

// Whether the pods that run have what the chart would give them now.
void add_pod_checks(std::vector<Check>& checks, const Facts& facts);

// Why the injector would leave a pod alone that has no agent, or "".
std::string obstacle_in(const PatroniPod& pod, const inject::Config& config);

}  // namespace hush::doctor
