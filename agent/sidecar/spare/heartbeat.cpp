#include "sidecar/spare/heartbeat.hpp"

#include <algorithm>
#include <cstdint>

#include "base/text.hpp"

namespace hush::spare {
namespace {

constexpr std::string_view kKind = "notice";

template <class Beat, class Visit>
void each_field(Beat& heartbeat, Visit visit) {
  visit("silence", heartbeat.silence);
  visit("has_port", heartbeat.has_port);
  visit("patroni_connected", heartbeat.patroni_connected);
  visit("stopping", heartbeat.stopping);
  visit("covers", heartbeat.covers);
  visit("wants_lists", heartbeat.wants_lists);
  visit("hand_over", heartbeat.hand_over);
  visit("listed_until", heartbeat.listed_until);
  visit("longest_request", heartbeat.longest_request);
  visit("ttl", heartbeat.ttl);
  visit("upstream_proved", heartbeat.upstream_proved);
  visit("has_settings", heartbeat.has_settings);
  visit("log_level", heartbeat.settings.log_level);
  visit("log_format", heartbeat.settings.log_format);
  visit("shutdown_timeout", heartbeat.settings.shutdown_timeout);
}

// Times are in milliseconds.
std::int64_t to_number(auto value) {
  return static_cast<std::int64_t>(value);
}
std::int64_t to_number(Duration value) {
  return value / 1ms;
}
std::int64_t to_number(Instant value) {
  return value.time_since_epoch() / 1ms;
}

template <class Field>
void assign(Field& field, std::int64_t number) {
  field = static_cast<Field>(number);
}
void assign(Duration& field, std::int64_t number) {
  field = number * 1ms;
}
void assign(Instant& field, std::int64_t number) {
  field = Instant(number * 1ms);
}

}  // namespace

std::string to_text(const SiblingHeartbeat& heartbeat) {
  std::string text(kKind);
  each_field(heartbeat, [&](std::string_view key, const auto& field) {
    text.append(" ").append(key).append("=").append(std::to_string(to_number(field)));
  });
  return text;
}

std::optional<SiblingHeartbeat> parse_heartbeat(std::string_view text) {
  constexpr std::int64_t kLargest = std::int64_t{1} << 42;  // fits in nanoseconds, with room to add
  const auto words = split(text, ' ');
  if (words.empty() || words.front() != kKind) return std::nullopt;
  SiblingHeartbeat heartbeat;
  for (const auto word : words) {
    const auto parts = split(word, '=');
    const auto number = parts.size() == 2 ? parse_integer<std::int64_t>(parts[1]) : std::nullopt;
    if (!number || *number < 0 || *number > kLargest) continue;
    each_field(heartbeat, [&](std::string_view key, auto& field) {
      if (key == parts[0]) assign(field, *number);
    });
  }
  heartbeat.silence = std::clamp<Duration>(heartbeat.silence, 100ms, 1min);
  heartbeat.settings.log_level =
      std::clamp(heartbeat.settings.log_level, log::Level::debug, log::Level::error);
  return heartbeat;
}

}  // namespace hush::spare
