#include "core/timing.hpp"

namespace hush::core {

Instant relist_due(const RelistClock& clock, Duration loop_wait, Instant now) {
  // Replicas start their cycles when the leader renews its lock, so all members' positions arrive
  // within moments of each other, and one relist can carry them all.
  const Duration gather = std::min<Duration>(200ms, loop_wait / 10);
  auto due = std::max(now, clock.stale_since + gather);
  if (clock.last_relist) due = std::max(due, *clock.last_relist + loop_wait / 4);
  if (!clock.last_cycle) return due;

  // The end of a relist wakes only one of Patroni's waiting threads. An HA cycle that began during
  // it, beside a GET /cluster, could sleep for retry_timeout. So keep clear of the next cycle.
  const Duration margin = std::min<Duration>(1s, loop_wait * 3 / 10);
  const auto next_cycle = *clock.last_cycle + loop_wait;
  const bool too_close = due > next_cycle - margin && due < next_cycle + margin;
  return too_close ? next_cycle + margin : due;
}

}  // namespace hush::core
