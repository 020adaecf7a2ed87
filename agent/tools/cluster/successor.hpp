#pragma once

#include <string_view>

#include "base/json.hpp"

namespace hush::cluster {

// The pod that a StatefulSet's controller would submit in place of `pod_name`. Its name has an unused
// ordinal, so that a dry run does not collide with the pod that exists.
boost::json::value successor_of(JsonView stateful_set, std::string_view pod_name);

}  // namespace hush::cluster
