#include "sidecar/rules/status.hpp"

#include "base/json_lookup.hpp"

namespace hush::rules {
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
  const auto object = lookup::parse_object(parser, text);
  if (!object) return std::nullopt;

  Status status{.role = current_role_name(lookup::text((*object)["role"])),
                .state = lookup::text((*object)["state"]),
                .api_url = lookup::text((*object)["api_url"]),
                .timeline = lookup::timeline((*object)["timeline"])};
  for (const auto [key, value] : *object) {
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

std::string current_role_name(std::string_view role) {
  return std::string(role == "master" ? "primary" : role);
}

}  // namespace hush::rules
