#include "tools/terminal/human.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

namespace hush::terminal {

std::string bytes(std::uint64_t count) {
  if (count < 1024) return fmt::format("{} B", count);
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double scaled = static_cast<double>(count) / 1024;
  std::size_t unit = 0;
  for (; scaled >= 1023.5; ++unit) scaled /= 1024;
  return fmt::format("{:.{}f} {}", scaled, scaled < 9.95 ? 1 : 0, kUnits.at(unit));
}

std::string duration(std::chrono::milliseconds span) {
  if (span.count() > 0 && span.count() < 10'000 && span.count() % 1000 != 0) {
    if (span.count() < 1000) return fmt::format("{}ms", span.count());
    return fmt::format("{}s", static_cast<double>(span.count()) / 1000);
  }
  const std::int64_t seconds = std::max<std::int64_t>(span.count() / 1000, 0);
  const auto two_units = [](std::int64_t small, std::int64_t per_large, char large_unit, char small_unit) {
    const std::string large = fmt::format("{}{}", small / per_large, large_unit);
    return small % per_large == 0 ? large : fmt::format("{}{}{}", large, small % per_large, small_unit);
  };
  if (seconds < 120) return fmt::format("{}s", seconds);
  if (seconds < 3600) return two_units(seconds, 60, 'm', 's');
  if (seconds < 86'400) return two_units(seconds / 60, 60, 'h', 'm');
  return two_units(seconds / 3600, 24, 'd', 'h');
}

std::string percent(double fraction) {
  if (fraction > 0 && fraction < 0.01) return "<1%";
  if (fraction > 0.99 && fraction < 1) return ">99%";
  return fmt::format("{:.0f}%", fraction * 100);
}

std::string rate(double value) {
  if (value >= 99.95) return fmt::format("{:.0f}", value);
  return fmt::format("{:.{}f}", value, value < 0.995 ? 2 : 1);
}

std::string count(std::size_t number, std::string_view noun) {
  return fmt::format("{} {}{}", number, noun, number == 1 ? "" : "s");
}

std::string listing(const std::vector<std::string>& names, std::size_t limit) {
  const std::size_t shown = std::min(names.size(), limit);
  std::string out;
  for (std::size_t i = 0; i < shown; ++i) {
    if (i > 0) out += i + 1 == names.size() ? " and " : ", ";
    out += names[i];
  }
  if (shown < names.size()) out += fmt::format(" and {} more", names.size() - shown);
  return out;
}

}  // namespace hush::terminal
