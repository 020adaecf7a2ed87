#pragma once

#include <string>

#include "injector/inject/plan.hpp"

namespace hush::inject {

// 16 hexadecimal digits. The order of keys and the spelling of resource quantities make no difference,
// because the API server changes both.
std::string hash_of(const json::value& value);

// A hash of what the plan asks for: the settings, the preset and this release's layout of the sidecars. It
// leaves out the image and whatever is fitted to the pod, so other admission rules do not change it.
std::string stamp_of(const Plan& plan);

}  // namespace hush::inject
