#include "base/units.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include "base/quantity.hpp"
#include "base/text.hpp"

namespace hush {
namespace {

struct Unit {
  std::string_view name;
  std::uint64_t factor;
};

constexpr std::uint64_t kKi = 1024;
constexpr std::uint64_t kMi = kKi * kKi;
constexpr std::uint64_t kGi = kMi * kKi;
constexpr std::uint64_t kTi = kGi * kKi;

// The first name of a factor is printed.
constexpr auto kBinarySizes =
    std::to_array<Unit>({{"TiB", kTi}, {"GiB", kGi}, {"MiB", kMi}, {"KiB", kKi}, {"B", 1}});
// Other names for Kubernetes' suffixes. PostgreSQL's MB is 1024 kB, while Kubernetes' M is a million.
constexpr auto kSizeAliases = std::to_array<std::pair<std::string_view, std::string_view>>({{"TiB", "Ti"},
                                                                                            {"GiB", "Gi"},
                                                                                            {"MiB", "Mi"},
                                                                                            {"KiB", "Ki"},
                                                                                            {"TB", "Ti"},
                                                                                            {"GB", "Gi"},
                                                                                            {"MB", "Mi"},
                                                                                            {"kB", "Ki"},
                                                                                            {"KB", "Ki"},
                                                                                            {"B", ""}});
// Not all of them: 16m is a slip for 16M.
constexpr auto kSizeSuffixes =
    std::to_array<std::string_view>({"", "k", "M", "G", "T", "Ki", "Mi", "Gi", "Ti"});
constexpr auto kDurations = std::to_array<Unit>(
    {{"d", 86'400'000}, {"h", 3'600'000}, {"m", 60'000}, {"min", 60'000}, {"s", 1000}, {"ms", 1}});

// A year. Longer periods would bring the arithmetic on nanosecond instants close to overflow.
constexpr double kLongestMilliseconds = 366 * 86'400'000.0;
constexpr double kLargestBytes = 0x1p62;

struct Term {
  double number;
  std::string_view unit;
};

std::string_view take_while(std::string_view& text, std::string_view characters, bool wanted = true) {
  const auto end = wanted ? text.find_first_not_of(characters) : text.find_first_of(characters);
  const auto taken = text.substr(0, end);
  text.remove_prefix(taken.size());
  return taken;
}

// Takes "1.5 h" from the front of `text`.
std::optional<Term> take_term(std::string_view& text) {
  const auto digits = take_while(text, "0123456789.");
  double number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc{} || end != digits.data() + digits.size()) return std::nullopt;
  take_while(text, " ");
  const auto unit = take_while(text, "0123456789. ", false);
  take_while(text, " ");
  return Term{number, unit};
}

std::optional<double> scale(const Term& term, std::span<const Unit> units) {
  const auto unit = std::ranges::find(units, term.unit, &Unit::name);
  if (unit == units.end()) return std::nullopt;
  return term.number * static_cast<double>(unit->factor);
}

std::string in_largest_unit(std::uint64_t amount, std::span<const Unit> units) {
  const auto unit = std::ranges::find_if(units, [&](const Unit& u) { return amount % u.factor == 0; });
  return std::to_string(amount / unit->factor).append(unit->name);
}

}  // namespace

Result<Bytes> parse_size(std::string_view text) {
  auto rest = trim(text);
  const std::string digits(take_while(rest, "0123456789."));
  take_while(rest, " ");
  for (const auto& [alias, suffix] : kSizeAliases) {
    if (rest == alias) rest = suffix;
  }
  const auto bytes = parse_quantity(digits + std::string(rest));
  if (bytes && *bytes <= kLargestBytes && std::ranges::find(kSizeSuffixes, rest) != kSizeSuffixes.end())
    return Bytes{static_cast<std::uint64_t>(std::ceil(static_cast<double>(*bytes)))};
  return Error{in_quotes(text) +
               " is not a size; use bytes, or a unit as in 512kB, 16Mi, 16MiB, 16MB or 1Gi"};
}

Result<Duration> parse_duration(std::string_view text) {
  const Error error{in_quotes(text) +
                    " is not a duration; use a unit as in 500ms, 90s, 2m, 2min or 1h30m, up to a year"};
  auto rest = trim(text);
  if (rest == "0") return Duration::zero();
  double total = 0;
  do {
    const auto term = take_term(rest);
    const auto milliseconds = term ? scale(*term, kDurations) : std::nullopt;
    if (!milliseconds) return error;
    total += *milliseconds;
  } while (!rest.empty());
  if (total > kLongestMilliseconds) return error;
  return Duration{std::llround(total)};
}

std::string to_string(Bytes size) {
  return size.count == 0 ? "0B" : in_largest_unit(size.count, kBinarySizes);
}

std::string to_string(Duration duration) {
  if (duration <= Duration::zero()) return "0s";
  return in_largest_unit(static_cast<std::uint64_t>(duration.count()), kDurations);
}

}  // namespace hush
