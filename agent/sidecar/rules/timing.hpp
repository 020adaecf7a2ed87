#pragma once

#include <algorithm>
#include <optional>

#include "base/units.hpp"

namespace hush::rules {

// Patroni's own periods, from which the agent takes all of its own.
struct Timing {
  Duration loop_wait = 10s;
  Duration retry_timeout = 10s;
  Duration ttl = 30s;

  // How long Patroni is kept waiting for peers or the mirror before its request is passed. A second lets
  // a busy node answer, and Patroni gives each attempt half of retry_timeout.
  Duration patience() const { return std::min<Duration>(1s, retry_timeout / 3); }

  // How long a worker may be silent. Patroni needs the rest of retry_timeout to try again.
  Duration longest_silence() const { return std::clamp<Duration>(retry_timeout / 3, 1s, 3s); }

  bool operator==(const Timing&) const = default;
};

// Decides when to end Patroni's watch, so that it lists again.
class RelistSchedule {
 public:
  // Patroni has written something, which it does late in an HA cycle.
  void note_cycle(Instant now) { last_cycle_ = now; }
  void note_relist(Instant now, Duration loop_wait);

  // `stale_since` is when Patroni's copy of the overlay became out of date, and `complete` whether every
  // member in the overlay has reported since.
  Instant due(Instant stale_since, bool complete, Duration loop_wait, Instant now) const;

 private:
  std::optional<Instant> last_cycle_;
  Instant paid_off_;  // when the relists so far would have been over, at the highest rate allowed
};

}  // namespace hush::rules
