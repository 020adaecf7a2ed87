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

}  // namespace hush::reporting
