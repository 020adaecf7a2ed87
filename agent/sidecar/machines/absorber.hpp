#pragma once

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <string>

#include "model/absorb.hpp"
#include "sidecar/machines/links.hpp"
#include "sidecar/machines/witness.hpp"

namespace hush::machines {

// Stands for the agent's own write of the last absorbed status, among the ids of clients' requests.
inline constexpr Id kOwnWrite = 0;

// How a write to the pod has ended: applied, with the pod as it then was; refused; or else in doubt.
struct WriteOutcome {
  std::optional<Pod> pod;
  bool refused = false;
};

// Decides on each write to the own pod, and sees to it that the member's last status stays on show.
class Absorber {
 public:
  struct Counts {
    std::uint64_t absorbed = 0;
    std::array<std::uint64_t, model::kReasons.size()> passed{};
  };

  Absorber(Mirror& mirror, Witness& witness, Links& links, const Live& live, Instant now);

  // The last absorbed status, while the pod lacks it. The next worker is to inherit it.
  std::optional<Claim> unwritten() const;
  void inherit(Claim unwritten);
  bool inherited() const { return inherited_.has_value(); }

  // It is followed by an Answer. If that passes the write, write_ended() must follow.
  void consider(Turn& turn, Id request, PodWrite write);
  void write_ended(Turn& turn, Id request, WriteOutcome outcome);

  // Comes before the other machines look at the Witness.
  void notice_foreign_writes(Turn& turn);
  void advance(Turn& turn);

  const std::optional<Obstacle>& not_hushed() const { return not_hushed_; }
  const Counts& counts() const { return counts_; }

 private:
  struct Waiting {
    Id request;
    PodWrite write;
    Instant deadline;
  };
  struct InFlight {
    bool sets_status;
    ResourceVersion before;
  };

  bool decide(Turn& turn, const Waiting& waiting);
  void pass(Turn& turn, const Waiting& waiting, const Obstacle& obstacle);
  void begin_write(Id request, const std::optional<std::string>& status);
  std::optional<Obstacle> own_obstacle(Turn& turn) const;
  Instant refresh_due() const;
  void review(Turn& turn);
  void tell_peers(Turn& turn);
  bool pod_needs_status(Turn& turn) const;
  Claim offer(std::string_view status) const { return {std::string(status), annotation_hash_}; }

  Mirror& mirror_;
  Witness& witness_;
  Links& links_;
  const Live& live_;
  Counts counts_;

  std::deque<Waiting> waiting_;
  std::map<Id, InFlight> in_flight_;
  std::deque<std::string> lately_written_;
  std::optional<std::string> annotation_;  // as last seen
  std::string annotation_hash_;
  Instant last_written_;
  Instant passing_until_;  // patches are passed until one has been written at or after this time
  Instant next_own_write_;
  // Until this worker knows the member's status, the peers keep what an earlier one has offered.
  bool inheriting_ = true;
  std::optional<std::string> inherited_;  // until Patroni's next status is absorbed or written
  std::optional<Instant> running_since_;

  std::optional<std::pair<Obstacle, Instant>> last_refusal_;
  std::optional<Instant> obstructed_since_;
  std::optional<Obstacle> not_hushed_ = Obstacle{Reason::starting};
};

}  // namespace hush::machines
