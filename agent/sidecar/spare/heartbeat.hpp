#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "sidecar/machines/handover_messages.hpp"

namespace hush::spare {

using machines::SiblingHeartbeat;

// The agent and the spare may be of different releases, so a heartbeat travels as `key=number` words: keys
// are only ever added, and unknown ones are ignored.
std::string to_text(const SiblingHeartbeat& heartbeat);
// Returns nothing if `text` is another kind of message.
std::optional<SiblingHeartbeat> parse_heartbeat(std::string_view text);

}  // namespace hush::spare
