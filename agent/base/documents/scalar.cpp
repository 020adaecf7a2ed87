#include "base/documents/scalar.hpp"

#include <array>
#include <charconv>
#include <optional>

#include <boost/json/serialize.hpp>

namespace hush {
namespace {

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, text) != words.end();
}

template <typename Number, typename... Base>
std::optional<Number> whole_text(std::string_view text, Base... base) {
  Number number{};
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number, base...);
  return error == std::errc() && rest == text.end() ? std::optional(number) : std::nullopt;
}

std::optional<json::value> resolve_integer(std::string_view digits, bool negative) {
  int base = digits.starts_with('0') ? 8 : 10;
  for (const auto& [letters, prefixed] : {std::pair{"xX", 16}, {"oO", 8}, {"bB", 2}}) {
    if (digits.starts_with('0') && digits.find_first_of(letters) == 1) {
      base = prefixed;
      digits.remove_prefix(2);
      break;
    }
  }
  const auto size = whole_text<std::uint64_t>(digits, base);
  if (!size) return std::nullopt;
  if (const auto number = whole_text<std::int64_t>((negative ? "-" : "") + std::string(digits), base))
    return *number;
  return negative ? std::nullopt : std::optional<json::value>(*size);
}

}  // namespace

json::value resolve_plain(std::string_view text) {
  if (is_one_of(text, {"", "~", "null", "Null", "NULL"})) return nullptr;
  if (is_one_of(text, {"y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"})) return true;
  if (is_one_of(text, {"n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"}))
    return false;

  const bool negative = text.starts_with('-');
  std::string digits(text.substr(negative || text.starts_with('+') ? 1 : 0));
  if (digits.find_first_of("0123456789.") == 0) {
    std::erase(digits, '_');
    if (auto integer = resolve_integer(digits, negative)) return *integer;
    if (const auto real = whole_text<double>(digits)) return negative ? -*real : *real;
  }
  return json::value(text);
}

std::string print_scalar(const json::value& scalar) {
  if (!scalar.is_double()) return json::serialize(scalar);
  // Without an exponent, which not every YAML reader takes for a number. No double needs more room than this.
  std::array<char, 400> text{};
  return {text.data(),
          std::to_chars(text.begin(), text.end(), scalar.get_double(), std::chars_format::fixed).ptr};
}

}  // namespace hush
