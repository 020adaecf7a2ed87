#pragma once

#include <optional>
#include <string_view>

namespace hush {

// A Kubernetes quantity, such as 250m, 1.5Gi or 1e3, as a number.
std::optional<long double> parse_quantity(std::string_view text);

}  // namespace hush
