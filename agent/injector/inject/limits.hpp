#pragma once

#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "base/json.hpp"

// What a namespace's LimitRanges allow. Amounts are in thousandths, which is as fine as Kubernetes counts.
namespace hush::inject {

inline constexpr long double kUnbounded = std::numeric_limits<long double>::infinity();

// Zero if the quantity is absent.
long double amount(JsonView quantity);

// For one resource.
struct Limits {
  // Of a container.
  long double least = 0;
  long double most = kUnbounded;
  long double default_request = 0;
  long double default_limit = 0;
  // Of a container, or of the pod: what keeps to both also keeps the pod's sums to them.
  long double ratio = kUnbounded;
  long double most_for_pod = kUnbounded;
};

Limits read_limits(const std::vector<boost::json::value>& limit_ranges, std::string_view resource);

}  // namespace hush::inject
