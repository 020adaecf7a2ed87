#pragma once

#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "base/json.hpp"

// What a namespace's LimitRanges allow. Amounts are in thousandths, which is as fine as Kubernetes counts.
namespace hush::inject {

inline constexpr long double kUnbounded = std::numeric_limits<long double>::infinity();

// Returns a quantity in thousandths, or zero if it is absent. A template's parameter, such as ${MEMORY}, will
// be some large amount.
long double amount(JsonView quantity, long double unreadable = 1e12L);

// The bounds and defaults for one resource, such as memory.
struct Limits {
  // These four apply to each container.
  long double least = 0;
  long double most = kUnbounded;
  long double default_request = 0;
  long double default_limit = 0;
  // The lowest maxLimitRequestRatio, for containers or for pods. If each container keeps to it, so does the
  // pod.
  long double ratio = kUnbounded;
  long double most_for_pod = kUnbounded;
};

Limits read_limits(const std::vector<boost::json::value>& limit_ranges, std::string_view resource);

}  // namespace hush::inject
