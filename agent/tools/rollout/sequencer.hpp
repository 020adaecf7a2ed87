#pragma once

#include "tools/rollout/plan.hpp"

namespace hush::rollout {

// What the runner is to do next.
struct Move {
  enum class Kind : std::uint8_t {
    wait,      // `text` says for what
    dry_run,   // and decide again with the result
    try_node,  // run a trial pod for `step`
    act,       // carry out `step`
    undo,      // `step` puts back an image that worked; then fail with `text`
    withdraw,  // take back the request for a switchover; then fail with `text`
    finish,
    leave_alone,  // `text` says why
    fail,
  };
  Kind kind = Kind::wait;
  std::string text;
  Step step;
  // For a switchover.
  std::string candidate;
  // When it finishes, what is left for a run that may replace pods.
  std::vector<Step> later;
};

// Decides when each of a cluster's agreed steps is taken: a state machine with no sockets and no clock.
//
// It acts only on a cluster that has been healthy and unchanged from one renewal of the leader lock to the
// next, which also shows that the leader's Patroni is alive. Only a repair does not wait for health.
class Sequencer {
 public:
  Sequencer(Goal goal, std::vector<Step> agreed, Instant now);

  // `admissions` is null unless a dry run was made just before the cluster was read.
  Move decide(Cluster cluster, const Admissions* admissions, Instant now);

  // The trial pod for this step has run.
  void tried(const Step& step, Instant now);
  // Call it before the request. Until one of the next three is called, the request may have taken effect.
  void acting(const Move& move, const Cluster& cluster);
  // The API server has accepted that request.
  void acted(Instant now);
  // It has refused it, so nothing has changed.
  void refused(std::string why);
  // Returns a move that got no clear answer, once `cluster` shows that it took effect.
  std::optional<Move> confirm(const Cluster& cluster, Instant now);

  [[nodiscard]] bool has_acted() const { return !accepted_.empty() || unanswered_ > 0; }
  [[nodiscard]] bool is_overdue(Instant now) const { return now > deadline_; }
  [[nodiscard]] bool works_in_place() const { return goal_.limits.in_place; }

 private:
  void hold_to_agreement(Cluster& cluster) const;
  bool is_steady(const Cluster& cluster, bool healthy, Instant now);
  Move stop(std::string why) const;
  Move wait(std::string what, const Cluster& cluster, Instant now) const;
  Move take(const Step& step, const Cluster& cluster, Instant now);
  std::optional<std::string> why_slots_wait(const Cluster& cluster, const Member& candidate,
                                            Instant now) const;

  Goal goal_;
  std::vector<Step> agreed_;
  Instant deadline_;
  std::vector<Step> accepted_;
  // How many requests may or may not have taken effect, and the last of them.
  unsigned unanswered_ = 0;
  std::optional<Move> in_doubt_;

  // Since when nothing has changed: the cluster's fingerprint, and the lock's renewal at that time.
  std::string fingerprint_;
  Instant unchanged_since_;
  WallTime renewal_;
  // The pod and image for which a trial has run.
  std::string tried_;
  // The last step, until the cluster is steady again, and for an upgrade the image before it.
  std::optional<Move> pending_;
  std::string old_image_;
  // Why the last request was refused, until one is accepted.
  std::string refusal_;
  // The lock's renewal at the first read after the last step. A later one shows that the leader is alive.
  std::optional<WallTime> first_renewal_;
  // The pods, by UID, from which a switchover has succeeded.
  std::set<std::string> deposed_;
};

}  // namespace hush::rollout
