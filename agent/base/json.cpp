#include "base/json.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <ctime>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

namespace hush {
namespace {

namespace json = boost::json;

constexpr std::size_t kMaxDepth = 256;

// Boost.JSON would write 0.25 as 2.5E-1, and not every YAML reader takes an exponent.
std::string plain_number(double number) {
  std::array<char, 400> digits{};  // No double needs more.
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number, std::chars_format::fixed).ptr};
}

void print(std::string& out, const json::value& value, const std::string& indent) {
  const std::string deeper = indent + "  ";
  std::string_view separator = "\n";
  if (!JsonView(value).members().empty()) {
    out += '{';
    for (const auto& member : value.get_object()) {
      out.append(separator).append(deeper).append(json::serialize(member.key())).append(": ");
      print(out, member.value(), deeper);
      separator = ",\n";
    }
    out += "\n" + indent + "}";
  } else if (!JsonView(value).items().empty()) {
    out += '[';
    for (const auto& item : value.get_array()) {
      out.append(separator).append(deeper);
      print(out, item, deeper);
      separator = ",\n";
    }
    out += "\n" + indent + "]";
  } else {
    out += value.is_double() ? plain_number(value.get_double()) : json::serialize(value);
  }
}

}  // namespace

JsonView JsonView::operator[](std::string_view key) const {
  if (value_ == nullptr || !value_->is_object()) return {};
  const json::value* member = value_->get_object().if_contains(key);
  return member == nullptr ? JsonView() : JsonView(*member);
}

bool JsonView::is_true() const {
  return value_ != nullptr && value_->is_bool() && value_->get_bool();
}

std::string_view JsonView::text() const {
  if (value_ == nullptr || !value_->is_string()) return {};
  return value_->get_string();
}

std::optional<std::int64_t> JsonView::integer() const {
  if (value_ == nullptr || !value_->is_int64()) return std::nullopt;
  return value_->get_int64();
}

std::optional<std::chrono::system_clock::time_point> JsonView::time() const {
  const std::string stamp = str();
  std::tm parts{};
  const char* rest = strptime(stamp.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr || strptime(rest + std::strspn(rest, ".0123456789"), "%z", &parts) == nullptr) {
    return std::nullopt;
  }
  const std::time_t offset = parts.tm_gmtoff;
  return wall_time(timegm(&parts) - offset);
}

std::span<const json::value> JsonView::items() const {
  if (value_ == nullptr || !value_->is_array()) return {};
  return {value_->get_array().begin(), value_->get_array().size()};
}

std::span<const json::key_value_pair> JsonView::members() const {
  if (value_ == nullptr || !value_->is_object()) return {};
  return {value_->get_object().begin(), value_->get_object().size()};
}

JsonView JsonView::find(std::string_view key, std::string_view wanted) const {
  for (const JsonView item : items()) {
    if (item[key].text() == wanted) return item;
  }
  return {};
}

const json::value& JsonView::value() const {
  static const json::value kNull;
  return value_ == nullptr ? kNull : *value_;
}

std::string JsonView::qualified_name() const {
  const std::string space = namespace_name();
  return space.empty() ? name() : space + "/" + name();
}

std::chrono::system_clock::time_point wall_time(std::int64_t unix_seconds) {
  constexpr std::int64_t kLatest = 9'000'000'000;
  return std::chrono::system_clock::from_time_t(std::clamp<std::int64_t>(unix_seconds, 0, kLatest));
}

json::value parse_json(std::string_view text) {
  json::parse_options options;
  options.max_depth = kMaxDepth;
  json::error_code error;
  return json::parse(text, error, {}, options);
}

std::string pretty_json(const json::value& value) {
  std::string out;
  print(out, value, "");
  return out + "\n";
}

}  // namespace hush
