#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/units.hpp"

namespace hush::spare {

// What the agent and the spare tell each other. They may be of different releases, so it travels as
// `key=number` words: keys are only ever added, and unknown ones are ignored.
struct Notice {
  Duration silence = 1s;  // the next notice comes within this, or else the sender is paused
  bool has_port = false;
  bool patroni_connected = false;
  bool stopping = false;
  bool covers = false;  // the sender learnt that the other is stopping before it was told to stop itself

  // From the spare.
  bool wants_lists = false;

  // From the agent.
  bool hand_over = false;  // a worker serves, or the mode is off
  Instant listed_until;    // both containers have the same monotonic clock
  Duration longest_request = 10s;
  Duration ttl = 0s;  // Patroni's, or zero while it is unknown
  bool upstream_proved = false;

  bool operator==(const Notice&) const = default;
};

std::string to_text(const Notice& notice);
// Nothing if it is another kind of message.
std::optional<Notice> parse_notice(std::string_view text);

}  // namespace hush::spare
