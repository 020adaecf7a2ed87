#include "injector/inject/limits.hpp"

#include <algorithm>
#include <cmath>

#include "injector/inject/resources.hpp"

namespace hush::inject {

long double amount(JsonView quantity) {
  // A template's parameter, such as ${MEMORY}, will be some large amount.
  constexpr long double kParameter = 1e12L;
  return quantity.exists() ? std::round(parse_quantity(quantity.value()).value_or(kParameter) * 1000) : 0;
}

Limits read_limits(const std::vector<json::value>& limit_ranges, std::string_view resource) {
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
