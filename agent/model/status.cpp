#include "model/status.hpp"

#include <array>
#include <limits>
#include <map>

#include <boost/json/serialize.hpp>

#include "base/json.hpp"

namespace hush::model {
namespace {

namespace json = boost::json;

constexpr auto kPositions = std::to_array<std::pair<std::string_view, std::optional<Lsn> Status::*>>(
    {{"xlog_location", &Status::xlog_location},
     {"receive_lsn", &Status::receive_lsn},
     {"replay_lsn", &Status::replay_lsn}});

// Appends a text that does not depend on the order of any object's keys.
void append_sorted(std::string& text, const json::value& value) {
  if (!value.is_object()) {
    text += json::serialize(value);
    return;
  }
  std::map<std::string_view, const json::value*> members;
  for (const auto& member : value.get_object()) members.emplace(member.key(), &member.value());
  text += '{';
  for (const auto& [key, member] : members) {
    // With its length in front, no key can pass for the end of another key's value.
    text.append(std::to_string(key.size())).append(":").append(key);
    append_sorted(text, *member);
    text += ',';
  }
  text += '}';
}

}  // namespace

std::optional<Status> parse_status(std::string_view text) {
  auto parsed = parse_json(text);
  if (!parsed.is_object()) return std::nullopt;

  const JsonView view(parsed);
  Status status{.role = current_role_name(view["role"].text()),
                .state = view["state"].str(),
                .api_url = view["api_url"].str(),
                .timeline = as_timeline(view["timeline"].integer().value_or(0))};
  for (const auto& [key, field] : kPositions) {
    const auto* value = parsed.get_object().if_contains(key);
    if (value == nullptr) continue;
    const bool is_position = value->is_uint64() || (value->is_int64() && value->get_int64() >= 0);
    if (!is_position) return std::nullopt;
    status.*field = Lsn{value->to_number<std::uint64_t>()};
    parsed.get_object().erase(key);
  }
  append_sorted(status.shape, parsed);
  return status;
}

std::string without_positions(std::string_view status) {
  auto parsed = parse_json(status);
  if (!parsed.is_object()) return std::string(status);
  for (const auto& [key, field] : kPositions) parsed.get_object().stable_erase(key);
  return json::serialize(parsed);
}

bool lost_only_positions(std::string_view before, std::string_view after) {
  const auto bare = parse_status(after);
  if (!bare || bare->has_position()) return false;
  const auto whole = parse_status(before);
  return whole && whole->has_position() && without_positions(before) == after;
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
