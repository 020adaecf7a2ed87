#include "injector/inject/limits.hpp"

#include <algorithm>
#include <cmath>

#include "base/quantity.hpp"

namespace hush::inject {

long double amount(JsonView quantity, long double unreadable) {
  if (!quantity.exists()) return 0;
  const boost::json::value& value = quantity.value();
  const auto number = value.is_number() ? value.to_number<double>() : parse_quantity(quantity.text());
  return std::round(number.value_or(unreadable) * 1000);
}

Limits read_limits(const std::vector<boost::json::value>& limit_ranges, std::string_view resource) {
  Limits limits;
  for (const JsonView range : limit_ranges) {
    for (const JsonView item : range["spec"]["limits"].items()) {
      const auto given = [&](std::string_view key, long double otherwise) {
        return item[key][resource].exists() ? amount(item[key][resource]) : otherwise;
      };
      const std::string_view type = item["type"].text();
      if (type != "Container" && type != "Pod") continue;
      limits.ratio = std::min(limits.ratio, given("maxLimitRequestRatio", kUnbounded) / 1000);
      if (type == "Pod") {
        limits.most_for_pod = std::min(limits.most_for_pod, given("max", kUnbounded));
        continue;
      }
      limits.least = std::max(limits.least, given("min", 0));
      limits.most = std::min(limits.most, given("max", kUnbounded));
      // A manifest lacks the defaults that the API server derives in this way.
      const long double limit = given("default", given("max", 0));
      if (limits.default_limit == 0) limits.default_limit = limit;
      if (limits.default_request == 0)
        limits.default_request = given("defaultRequest", limit > 0 ? limit : given("min", 0));
    }
  }
  return limits;
}

}  // namespace hush::inject
