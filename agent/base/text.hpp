#pragma once

#include <charconv>
#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hush {

// Without white space at either end, or a byte order mark in front.
std::string_view trim(std::string_view text);

std::vector<std::string_view> split(std::string_view text, char separator);

// Safe for a terminal or a log line: control characters and broken UTF-8 become \xNN.
std::string printable(std::string_view text);

// Printable, in double quotes, and cut if it is long: for naming a bad value in an error.
std::string in_quotes(std::string_view text);

// All of `text` as a decimal number.
template <std::integral T>
std::optional<T> parse_integer(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace hush
