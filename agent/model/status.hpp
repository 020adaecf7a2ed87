#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/units.hpp"

namespace hush::model {

// The JSON that Patroni keeps in its pod's `status` annotation.
struct Status {
  std::optional<Lsn> xlog_location;
  std::optional<Lsn> receive_lsn;
  std::optional<Lsn> replay_lsn;

  // Every other key and value, known or not. Two shapes are equal if they are equal as JSON.
  std::string shape;

  std::string role;
  std::string state;
  std::string api_url;
  std::optional<std::uint32_t> timeline;

  bool has_position() const { return xlog_location || receive_lsn || replay_lsn; }
};

// Returns nothing unless `text` is a JSON object whose positions, where present, are whole numbers.
std::optional<Status> parse_status(std::string_view text);

// `status` as compact JSON with no position, as a hushed pod's annotation holds.
std::string without_positions(std::string_view status);

// Whether `after` is `before` without the positions that it had.
bool lost_only_positions(std::string_view before, std::string_view after);

// `status` with one more of Patroni's tags.
std::string with_tag(std::string_view status, std::string_view name, std::string_view value);

std::optional<std::uint32_t> as_timeline(std::int64_t number);

// Patroni before version 4 says "master".
std::string current_role_name(std::string_view role);

}  // namespace hush::model
