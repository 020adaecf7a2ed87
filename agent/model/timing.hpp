#pragma once

#include <algorithm>
#include <string_view>

#include "base/units.hpp"

namespace hush::model {

// Patroni's own periods, from which the agent takes all of its own.
struct Timing {
  Duration loop_wait = 10s;
  Duration retry_timeout = 10s;
  Duration ttl = 30s;
  bool known = false;  // until Patroni has told them, the limits below are at their shortest

  // How long Patroni is kept waiting for peers or the mirror before its request is passed. A second lets
  // a busy node answer, and Patroni gives each attempt half of retry_timeout.
  Duration patience() const { return std::min<Duration>(1s, retry_timeout / 3); }

  // How long a worker may be silent. Patroni needs the rest of retry_timeout to try again.
  Duration longest_silence() const { return known ? std::clamp<Duration>(retry_timeout / 3, 1s, 3s) : 1s; }

  bool operator==(const Timing&) const = default;
};

// The periods that Patroni runs with, given those in its stored configuration. From version 3.2 on it raises
// any that are too short, and then shortens loop_wait and retry_timeout until they fit into ttl.
Timing effective(Timing stored, std::string_view patroni_version);

}  // namespace hush::model
