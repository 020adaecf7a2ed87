#pragma once

#include <optional>
#include <string_view>

#include "base/documents/fields.hpp"

namespace hush::inject {

// A Kubernetes quantity, such as 250m, 1.5Gi or 1e3, as a number.
std::optional<long double> parse_quantity(const json::value& quantity);

// The part of `wanted` (requests and limits for CPU and memory) that the agent can take without changing the
// pod's quality-of-service class.
json::value sidecar_resources(const json::value& spec, const json::value& wanted);

}  // namespace hush::inject
