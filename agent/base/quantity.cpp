#include "base/quantity.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <utility>

namespace hush {
namespace {

constexpr auto kSuffixes = std::to_array<std::pair<std::string_view, long double>>({{"", 1},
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
                                                                                    {"Ei", 0x1p60L}});

}  // namespace

std::optional<long double> parse_quantity(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || !std::isfinite(number)) return std::nullopt;
  for (const auto& [suffix, factor] : kSuffixes) {
    if (std::string_view(rest, text.end()) == suffix) return number * factor;
  }
  return std::nullopt;
}

}  // namespace hush
