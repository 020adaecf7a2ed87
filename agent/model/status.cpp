#include "model/status.hpp"

#include <limits>

#include <boost/json/serialize.hpp>
#include <simdjson.h>

#include "base/json.hpp"

namespace hush::model {
namespace {

std::optional<Lsn>* position_named(Status& status, std::string_view key) {
  if (key == "xlog_location") return &status.xlog_location;
  if (key == "receive_lsn") return &status.receive_lsn;
  if (key == "replay_lsn") return &status.replay_lsn;
  return nullptr;
}

}  // namespace

std::optional<Status> parse_status(std::string_view text) {
  simdjson::dom::parser parser;
  simdjson::dom::object object;
  if (text.empty() || parser.parse(text.data(), text.size()).get(object) != simdjson::SUCCESS)
    return std::nullopt;

  Status status;
  for (const auto [key, value] : object) {
    const auto word = value.is_string() ? value.get_string().value_unsafe() : std::string_view();
    if (key == "role") status.role = current_role_name(word);
    if (key == "state") status.state = word;
    if (key == "api_url") status.api_url = word;
    if (key == "timeline" && value.is_int64())
      status.timeline = as_timeline(value.get_int64().value_unsafe());
    // With its length in front, no key can pass for the end of another key's value.
    status.shape.append(std::to_string(key.size())).append(":").append(key);
    if (auto* position = position_named(status, key)) {
      if (*position || !value.is_uint64()) return std::nullopt;
      *position = Lsn{value.get_uint64().value_unsafe()};
    } else {
      status.shape += simdjson::minify(value);
    }
    status.shape += ',';
  }
  return status;
}

std::string with_tag(std::string_view status, std::string_view name, std::string_view value) {
  auto parsed = parse_json(status);
  if (!parsed.is_object()) return std::string(status);
  auto& tags = parsed.get_object()["tags"];
  (tags.is_object() ? tags.get_object() : tags.emplace_object())[name] = value;
  return boost::json::serialize(parsed);
}

std::optional<std::uint32_t> as_timeline(std::int64_t number) {
  if (number <= 0 || number > std::numeric_limits<std::uint32_t>::max()) return std::nullopt;
  return static_cast<std::uint32_t>(number);
}

std::string current_role_name(std::string_view role) {
  return std::string(role == "master" ? "primary" : role);
}

}  // namespace hush::model
