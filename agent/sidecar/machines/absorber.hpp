#pragma once

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <variant>

#include "model/absorb.hpp"
#include "sidecar/machines/bypass_detector.hpp"
#include "sidecar/machines/links.hpp"

namespace hush::machines {

// Stands for a write that the agent makes by itself, among the ids of clients' requests.
inline constexpr Id kOwnWrite = 0;

// How a write to the pod has ended: applied, with the pod as it then was; refused; or else in doubt.
struct WriteOutcome {
  std::optional<Pod> pod;
  bool refused = false;
};

// Decides on each write to the own pod, and keeps the pod's annotation true or silent: the positions leave it
// while the member is hushed, and come back when it no longer is.
class Absorber {
 public:
  struct Counts {
    std::uint64_t absorbed = 0;
    std::array<std::uint64_t, model::kPassReasons.size()> passed{};
    std::array<std::uint64_t, kReasons.size()> passed_unhushed{};
  };

  Absorber(Mirror& mirror, BypassDetector& bypass, Links& links, const Live& live, Instant now);

  // An act::Answer follows. If that passes the write, write_ended() must be called.
  void consider(Turn& turn, Id request, PodWrite write);
  void write_ended(Turn& turn, Id request, WriteOutcome outcome);

  void advance(Turn& turn);

  const std::optional<Obstacle>& not_hushed() const { return not_hushed_; }
  const Counts& counts() const { return counts_; }

 private:
  using Why = std::variant<PassReason, Reason>;
  struct Waiting {
    Id request;
    PodWrite write;
    Instant deadline;
  };
  struct InFlight {
    enum class Effect { none, sets_status, removes_positions };
    Effect effect;
    ResourceVersion before;
    std::optional<std::string> offered;  // the whole status, if the write carries it without its positions
  };

  void follow_annotation(Turn& turn);
  bool decide(Turn& turn, const Waiting& waiting);
  void pass(Turn& turn, const Waiting& waiting, Why why);
  void write_status(Turn& turn, std::string status, InFlight::Effect effect);
  std::optional<Obstacle> own_obstacle(Turn& turn) const;
  bool must_be_stripped() const;
  bool overlay_is_enough(Turn& turn) const;
  bool can_pass_stripped(Turn& turn, const std::string& status) const;
  Instant refresh_due() const;
  void update_hushed(Turn& turn);
  void tell_peers(Turn& turn);
  void tend_annotation(Turn& turn);
  StatusUpdate offer(std::string_view status) const { return {std::string(status), annotation_hash_}; }

  Mirror& mirror_;
  BypassDetector& bypass_;
  Links& links_;
  const Live& live_;
  Counts counts_;

  std::deque<Waiting> waiting_;
  std::map<Id, InFlight> in_flight_;
  std::optional<std::string> annotation_;  // as last seen
  std::string annotation_hash_;
  bool annotation_has_position_;
  Instant last_written_;
  Instant passing_until_;  // the operator needs a write at or after this time
  Instant next_own_write_;
  Duration own_write_pause_{};
  bool retry_whole_ = false;  // a patch has failed without its positions, which a policy could demand
  // Until this worker knows the member's status, the peers keep what an earlier one has offered.
  bool status_known_ = false;
  std::optional<Instant> running_since_;

  std::optional<std::pair<Obstacle, Instant>> last_refusal_;
  std::optional<Instant> obstructed_since_;
  std::optional<Obstacle> not_hushed_ = Obstacle{Reason::starting};
};

}  // namespace hush::machines
