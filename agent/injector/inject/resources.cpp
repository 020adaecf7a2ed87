#include "injector/inject/resources.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "injector/inject/container.hpp"

namespace hush::inject {
namespace {

constexpr std::array<std::pair<std::string_view, long double>, 16> kSuffixes = {{
    {"", 1},
    {"n", 1e-9L},
    {"u", 1e-6L},
    {"m", 1e-3L},
    {"k", 1e3L},
    {"M", 1e6L},
    {"G", 1e9L},
    {"T", 1e12L},
    {"P", 1e15L},
    {"E", 1e18L},
    {"Ki", 0x1p10L},
    {"Mi", 0x1p20L},
    {"Gi", 0x1p30L},
    {"Ti", 0x1p40L},
    {"Pi", 0x1p50L},
    {"Ei", 0x1p60L},
}};

// In thousandths, which is as fine as Kubernetes counts; 0 if it is absent.
long double amount(const json::value& owner, std::string_view kind, std::string_view resource) {
  const json::value* quantity = field(object_at(owner, {"resources", kind}), resource);
  return quantity == nullptr ? 0 : std::round(parse_quantity(*quantity).value_or(0) * 1000);
}

bool asks_nothing(const json::value* owner) {
  return amount(*owner, "requests", "cpu") + amount(*owner, "requests", "memory") +
             amount(*owner, "limits", "cpu") + amount(*owner, "limits", "memory") ==
         0;
}

bool is_guaranteed(const json::value* container) {
  return std::ranges::all_of(std::array{"cpu", "memory"}, [&](std::string_view resource) {
    const long double limit = amount(*container, "limits", resource);
    const bool defaulted = field(object_at(*container, {"resources", "requests"}), resource) == nullptr;
    return limit > 0 && (defaulted || amount(*container, "requests", resource) == limit);
  });
}

bool limits_cpu(const json::value* container) {
  return amount(*container, "limits", "cpu") > 0;
}

}  // namespace

std::optional<long double> parse_quantity(const json::value& quantity) {
  if (quantity.is_number()) return quantity.to_number<double>();
  if (!quantity.is_string()) return std::nullopt;
  const json::string& text = quantity.get_string();
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || !std::isfinite(number)) return std::nullopt;
  for (const auto& [suffix, factor] : kSuffixes) {
    if (std::string_view(rest, text.end()) == suffix) return number * factor;
  }
  return std::nullopt;
}

json::value sidecar_resources(const json::value& spec, const json::value& wanted) {
  const auto containers = other_containers(spec);
  // Resources of the pod as a whole decide its class, and the containers' requests must fit within them.
  if (!asks_nothing(&spec) || std::ranges::all_of(containers, asks_nothing)) return json::object{};

  json::value resources = wanted;
  if (std::ranges::all_of(containers, is_guaranteed)) {
    set(resources, "requests", wanted.at("limits"));
  } else if (!std::ranges::all_of(containers, limits_cpu)) {
    // A throttled gate would delay the leader lock. But where every container has a CPU limit, a quota may
    // demand one, and would refuse the pod.
    resources.at("limits").as_object().erase("cpu");
  }
  return resources;
}

}  // namespace hush::inject
