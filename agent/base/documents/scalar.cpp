#include "base/documents/scalar.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>

#include <simdjson.h>

#include "base/base64.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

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

std::optional<json::value> resolve_number(std::string_view text) {
  if (text.find_first_of("+-.0123456789") != 0) return std::nullopt;
  std::string digits(text);
  std::erase(digits, '_');
  const bool negative = digits.starts_with('-');
  if (negative || digits.starts_with('+')) digits.erase(0, 1);
  if (digits.find_first_of("0123456789.") != 0 || text.starts_with("._")) return std::nullopt;
  if (auto integer = resolve_integer(digits, negative)) return integer;
  if (const auto real = whole_text<double>(digits)) return negative ? -*real : *real;
  return std::nullopt;
}

json::value resolve_binary(const YamlNode& scalar) {
  const auto bytes = decode_base64(scalar.text);
  if (!bytes || !simdjson::validate_utf8(*bytes))
    fail_at(scalar.line, "a !!binary value must be UTF-8 text in base64");
  return json::string(*bytes);
}

json::value resolve(const YamlNode& scalar) {
  constexpr std::string_view kStandard = "tag:yaml.org,2002:";
  if (scalar.plain) return resolve_plain(scalar.text);
  const std::string type = scalar.tag.starts_with(kStandard) ? scalar.tag.substr(kStandard.size()) : "";
  if (type == "binary") return resolve_binary(scalar);
  if (!is_one_of(type, {"null", "bool", "int", "float"})) return json::string(scalar.text);

  json::value value = resolve_plain(scalar.text);
  if (type == "float" && value.is_number()) return value.to_number<double>();
  const bool fits = (type == "null" && value.is_null()) || (type == "bool" && value.is_bool()) ||
                    (type == "int" && (value.is_int64() || value.is_uint64()));
  if (!fits) fail_at(scalar.line, in_quotes(scalar.text) + " is not a !!" + type);
  return value;
}

}  // namespace

json::value resolve_plain(std::string_view text) {
  using Limits = std::numeric_limits<double>;
  if (is_one_of(text, {"", "~", "null", "Null", "NULL"})) return nullptr;
  if (is_one_of(text, {"y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"})) return true;
  if (is_one_of(text, {"n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"}))
    return false;
  if (is_one_of(text, {".nan", ".NaN", ".NAN"})) return Limits::quiet_NaN();
  if (is_one_of(text, {".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF"})) return Limits::infinity();
  if (is_one_of(text, {"-.inf", "-.Inf", "-.INF"})) return -Limits::infinity();
  return resolve_number(text).value_or(json::value(text));
}

json::value resolve_value(const YamlNode& scalar) {
  json::value value = resolve(scalar);
  if (!value.is_double()) return value;
  const double number = value.get_double();
  if (!std::isfinite(number))
    fail_at(scalar.line, "Kubernetes has no number " + in_quotes(scalar.text) + "; put it in quotes");
  // On its way through JSON, 1.0 becomes 1.
  if (std::trunc(number) == number && std::abs(number) <= 0x1p53) return static_cast<std::int64_t>(number);
  return value;
}

std::string resolve_key(const YamlNode& key) {
  if (key.kind != YamlNode::Kind::scalar)
    fail_at(key.line, "a key must be text; is this an unrendered template?");
  const json::value value = resolve(key);
  if (value.is_null()) fail_at(key.line, "a key cannot be null or empty; put it in quotes");
  if (value.is_string()) return std::string(value.get_string());
  if (!value.is_double()) return print_scalar(value);

  // kubectl keeps only single precision here.
  const double number = value.get_double();
  if (std::isnan(number)) return ".nan";
  if (std::abs(number) > std::numeric_limits<float>::max()) return number < 0 ? "-.inf" : ".inf";
  std::array<char, 32> text{};
  return {
      text.data(),
      std::to_chars(text.begin(), text.end(), static_cast<float>(number), std::chars_format::general).ptr};
}

std::string print_scalar(const json::value& scalar) {
  return std::string(trim(pretty_json(scalar)));
}

}  // namespace hush
