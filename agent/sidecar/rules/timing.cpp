#include "sidecar/rules/timing.hpp"

namespace hush::rules {
namespace {

// Each costs Patroni the parsing of all its pods.
constexpr int kRelistsPerLoop = 4;

}  // namespace

void RelistSchedule::note_relist(Instant now, Duration loop_wait) {
  // Those that could not wait run up no debt.
  const auto share = loop_wait / kRelistsPerLoop;
  paid_off_ = std::clamp<Instant>(paid_off_, now, now + share) + share;
}

Instant RelistSchedule::due(Instant stale_since, bool complete, Duration loop_wait, Instant now) const {
  // Replicas start their cycles when the leader renews its lock, so all members' positions arrive
  // within moments of each other, and one relist can carry them all. A second may follow for a straggler.
  const auto gather = complete ? 0ms : std::min<Duration>(200ms, loop_wait / 10);
  const auto due = std::max<Instant>({now, stale_since + gather, paid_off_ - loop_wait / kRelistsPerLoop});
  if (!last_cycle_) return due;

  // The end of a relist wakes only one of Patroni's waiting threads. An HA cycle that began during
  // it, beside a GET /cluster, could sleep for retry_timeout. So keep clear of the next cycle.
  const auto margin = std::min<Duration>(1s, loop_wait * 3 / 10);
  const auto next_cycle = *last_cycle_ + loop_wait;
  const bool too_close = due > next_cycle - margin && due < next_cycle + margin;
  return too_close ? next_cycle + margin : due;
}

}  // namespace hush::rules
