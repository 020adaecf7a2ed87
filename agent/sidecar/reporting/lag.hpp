#pragma once

#include <deque>
#include <optional>

#include "sidecar/machines/members.hpp"
#include "sidecar/reporting/sample.hpp"

namespace hush::reporting {

struct Lag {
  Bytes bytes;
  Duration time{};  // since the oldest WAL that is still not replayed was first heard of

  bool operator==(const Lag&) const = default;
};

// The last position that the leader of `own`'s cluster (or Citus group) reported, unless that is `own`.
std::optional<Lsn> leader_position(const machines::Members& members, const model::Pod& own);

// The time of the last replayed commit would count an idle primary, or a skewed clock, as lag. So this
// remembers when each position became known.
class LagMeter {
 public:
  // `leader` must have been read before `sample` was taken. Then the gap between the two readings can
  // hide a little lag, but never invent any.
  std::optional<Lag> measure(const Sample& sample, std::optional<Lsn> leader, Instant now);

 private:
  struct Mark {
    Lsn head;
    Instant seen;
  };
  std::deque<Mark> ahead_;
};

// A replica's lag from its own `status`, for when no probe answers. That position is up to a loop old, and
// stands still if Patroni hangs. So it counts only while it moves, or while it is not behind.
class StatusLag {
 public:
  // Call it in every round.
  std::optional<Lag> measure(const std::optional<model::Status>& status, std::optional<Lsn> leader,
                             Duration loop_wait, Instant now);

 private:
  LagMeter meter_;
  std::optional<Lsn> position_;  // these two as of the round before
  std::optional<Lsn> leader_;
  std::optional<Lag> lag_;
  Instant measured_at_;
};

}  // namespace hush::reporting
