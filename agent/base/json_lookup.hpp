#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>

#include <simdjson.h>

#include "base/units.hpp"

// Optional values out of a simdjson lookup. A missing key and a wrong type are the same.
namespace hush::lookup {

using Lookup = simdjson::simdjson_result<simdjson::dom::element>;

template <class T>
std::optional<T> get(const Lookup& lookup) {
  T value{};
  if (lookup.get(value) != simdjson::SUCCESS) return std::nullopt;
  return value;
}

inline std::string text(const Lookup& lookup) {
  return std::string(get<std::string_view>(lookup).value_or(""));
}

inline std::optional<Lsn> lsn(const Lookup& lookup) {
  const auto offset = get<std::uint64_t>(lookup);
  return offset ? std::optional(Lsn{*offset}) : std::nullopt;
}

inline std::optional<std::uint32_t> timeline(const Lookup& lookup) {
  const auto number = get<std::uint64_t>(lookup);
  if (!number || *number == 0 || *number > std::numeric_limits<std::uint32_t>::max()) return std::nullopt;
  return static_cast<std::uint32_t>(*number);
}

// What it returns lives as long as `parser`. Nesting past 1024 levels is an error.
inline std::optional<simdjson::dom::object> parse_object(simdjson::dom::parser& parser,
                                                         std::string_view text) {
  if (text.empty()) return std::nullopt;
  return get<simdjson::dom::object>(parser.parse(text.data(), text.size()));
}

}  // namespace hush::lookup
