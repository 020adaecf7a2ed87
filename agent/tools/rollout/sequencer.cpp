#include "tools/rollout/sequencer.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "base/names.hpp"
#include "tools/rollout/replication.hpp"
#include "tools/rollout/slots.hpp"
#include "tools/rollout/steps.hpp"
#include "tools/terminal/human.hpp"

namespace hush::rollout {
namespace {

using Kind = Move::Kind;

// Patroni turns a candidate down that is too far behind at that moment, which costs nothing.
constexpr int kSwitchoverTries = 3;
// A container that is about to crash is shown as running at first.
constexpr Duration kTimeToCrash = 3s;

std::string trial_key(const Step& step) {
  return step.uid + ' ' + step.image;
}

WallTime renewal_of(const Cluster& cluster) {
  return cluster.lock ? cluster.lock->renewed.value_or(WallTime()) : WallTime();
}

bool has_taken_effect(const Step& step, const Cluster& cluster) {
  const Member* member = cluster.find(step.member);
  if (step.action == Action::switch_over)
    return cluster.switchover.is_requested() || cluster.leader() != member;
  if (member == nullptr || !member->pod || member->pod->uid != step.uid) return true;
  return step.action == Action::replace ? member->pod->terminating
                                        : our_container(*member, step.container)->image == step.image;
}

// A pod that has been replaced once is not the same pod.
bool is_agreed(const Step& step, const std::vector<Step>& agreed) {
  // Whoever leads by then has to step down before it is replaced.
  const Action action = step.action == Action::switch_over ? Action::replace : step.action;
  return std::ranges::any_of(agreed, [&](const Step& other) {
    return other.action == action && other.uid == step.uid && other.container == step.container &&
           other.image == step.image;
  });
}

}  // namespace

Sequencer::Sequencer(Goal goal, std::vector<Step> agreed, Instant now)
    : goal_(std::move(goal)), agreed_(std::move(agreed)), deadline_(now + goal_.limits.timeout) {
  goal_.limits.in_place = goal_.in_place_only || (!agreed_.empty() && !replaces_a_pod(agreed_));
}

// A member that has become `bypassed` since is left for another run, as is a cluster that has been abandoned
// since. One that was to be replaced is not upgraded after all.
void Sequencer::hold_to_agreement(Cluster& cluster) const {
  if (std::ranges::none_of(agreed_, &Step::patroni_down)) cluster.abandoned = false;
  for (Member& member : cluster.members) {
    const bool goes = std::ranges::any_of(agreed_, [&](const Step& step) {
      return step.action == Action::replace && member.pod && step.uid == member.pod->uid;
    });
    if (member.report && member.report->reason == "bypassed" && !goes) member.report->reason.clear();
    if (goes) cluster.details[member.name].restarts_sidecars = false;
  }
}

bool Sequencer::is_steady(const Cluster& cluster, bool healthy, Instant now) {
  const std::string present = healthy ? fingerprint(cluster, goal_.limits) : "";
  if (present != fingerprint_) std::tie(unchanged_since_, renewal_) = std::pair(now, renewal_of(cluster));
  fingerprint_ = present;
  if (!first_renewal_) first_renewal_ = renewal_of(cluster);
  if (pending_ && pending_->step.action == Action::upgrade && now < unchanged_since_ + kTimeToCrash)
    return false;
  return healthy && (renewal_of(cluster) != renewal_ || !cluster.lock);
}

Move Sequencer::stop(std::string why) const {
  return {.kind = has_acted() ? Kind::fail : Kind::leave_alone, .text = std::move(why)};
}

Move Sequencer::wait(std::string what, const Cluster& cluster, Instant now) const {
  const Member* member = pending_ ? cluster.find(pending_->step.member) : nullptr;
  const bool upgrading =
      member != nullptr && pending_->step.action == Action::upgrade && !pending_->step.repair;
  const Container* upgraded = upgrading ? our_container(*member, pending_->step.container) : nullptr;
  // The pod lacks one of its sidecars meanwhile, so one that cannot start is not given the whole timeout.
  const bool stuck = upgraded != nullptr && upgraded->stuck;
  if (!stuck && !is_overdue(now)) return {.kind = Kind::wait, .text = std::move(what)};

  Move move =
      stop(stuck ? what : fmt::format("after {}, {}", terminal::duration(goal_.limits.timeout), what));
  if (upgraded != nullptr && !is_up(*member->pod, *upgraded)) {
    move.kind = Kind::undo;
    move.step = pending_->step;
    move.step.image = old_image_;
  } else if (pending_ && pending_->step.action == Action::switch_over &&
             cluster.switchover.candidate == pending_->candidate) {
    move.kind = Kind::withdraw;  // or Patroni might act on it when nobody expects that
  }
  return move;
}

// The plan has counted on the best candidate, and on copies that catch up. Even a loss that was accepted is
// put off for as long as it may be avoided.
std::optional<std::string> Sequencer::why_slots_wait(const Cluster& cluster, const Member& candidate,
                                                     Instant now) const {
  const SlotFates fates = slots_after_switchover(cluster, candidate, goal_.limits.max_lag);
  for (const database::Slot& slot : fates.lost) {
    Cost cost = cost_of_losing(cluster, slot, candidate);
    if (!goal_.accepted.contains(cost.kind)) return std::move(cost.text);
  }
  for (const database::Slot& slot : fates.catching_up) {
    if (!is_overdue(now) || !goal_.accepted.contains(cost_of_losing(cluster, slot, candidate).kind))
      return fmt::format("the copy of the slot {} on {} has yet to catch up", slot.name, candidate.name);
  }
  return std::nullopt;
}

Move Sequencer::take(const Step& step, const Cluster& cluster, Instant now) {
  if (!is_agreed(step, agreed_))
    return stop(
        fmt::format("the cluster changed after the plan was made, and the next step would be to {}; run "
                    "the command again",
                    describe(step)));
  if (is_overdue(now) && !refusal_.empty()) return wait(refusal_, cluster, now);
  const auto times_taken = std::ranges::count_if(accepted_, [&](const Step& earlier) {
    return earlier.action == step.action && earlier.uid == step.uid && earlier.container == step.container;
  });
  if (step.action == Action::upgrade && times_taken > 0)
    return stop(fmt::format("{} in {} did not keep the image {}", step.container, step.member, step.image));
  if (step.repair && step.action != Action::upgrade && !step.patroni_down &&
      renewal_of(cluster) == first_renewal_)
    return wait("the leader has yet to renew its lock", cluster, now);
  Move move{.kind = Kind::act, .step = step};
  if (step.action == Action::switch_over) {
    if (deposed_.contains(step.uid)) return stop(step.member + " has become the leader again");
    if (times_taken == kSwitchoverTries)
      return stop(fmt::format("Patroni did not switch over; the log of {} says why", step.member));
    const Member* candidate = choose_candidate(cluster, goal_.limits);
    if (candidate == nullptr) return wait("no replica is ready to become the leader", cluster, now);
    if (auto why = why_slots_wait(cluster, *candidate, now)) return wait(std::move(*why), cluster, now);
    move.candidate = candidate->name;
  }
  // The kubelet calls a spare ready that hangs, and without it Patroni would bypass the agent for good.
  const snapshot::Report* report = cluster.believed_report(*cluster.find(step.member));
  if (step.container == kSidecar && !step.repair && report != nullptr && report->spare == "down")
    return wait(fmt::format("the spare in {} does not answer its agent", step.member), cluster, now);
  // Before a switchover too, which would be in vain if the old leader could not be replaced; but not while
  // clients are cut off from that leader.
  const bool urgent = step.patroni_down || (step.repair && step.action == Action::switch_over);
  if (!urgent && tried_ != trial_key(step)) move.kind = Kind::try_node;
  return move;
}

Move Sequencer::decide(Cluster cluster, const Admissions* admissions, Instant now) {
  hold_to_agreement(cluster);
  const std::vector<Trouble> troubles = find_troubles(cluster, goal_.limits);
  const bool steady = is_steady(cluster, troubles.empty(), now);
  if (pending_ && pending_->step.action == Action::switch_over && cluster.leader() != nullptr &&
      cluster.leader()->name != pending_->step.member) {
    deposed_.insert(pending_->step.uid);
  }
  if (steady) pending_.reset();
  if (troubles.empty() && !steady)
    return wait(refusal_.empty() ? "the leader has yet to renew its lock" : refusal_, cluster, now);

  // What a step has caused is waited out. Other trouble may call for a repair, or be a reason to keep off.
  const bool lasting = !std::ranges::all_of(troubles, &Trouble::passing);
  const bool repairing = pending_ && pending_->step.repair;
  const auto is_ours = [&](const Trouble& trouble) { return trouble.ours && goal_.removes(); };
  if (!steady && (!lasting || (pending_ && !repairing && std::ranges::none_of(troubles, is_ours))))
    return wait(troubles.front().text, cluster, now);

  const auto is_admitted = [&](const Member& member) { return admissions->contains(member.name); };
  if (admissions == nullptr || !std::ranges::all_of(cluster.members, is_admitted))
    return {.kind = Kind::dry_run};
  Plan plan = make_plan(cluster, *admissions, goal_);
  if (!steady && (plan.steps.empty() || !plan.steps.front().repair)) {
    if (!plan.waits_for.empty()) return wait(plan.waits_for, cluster, now);
    if (pending_) return wait(troubles.front().text, cluster, now);
  }
  if (plan.obstacle) {
    // A quota's count trails the pods that have gone, and one failed query says little.
    const Obstacle::Kind kind = plan.obstacle->kind;
    const bool may_pass =
        kind == Obstacle::Kind::unasked || (kind == Obstacle::Kind::no_room && !tried_.empty());
    return may_pass ? wait(why_skipped(plan), cluster, now) : stop(why_skipped(plan));
  }
  if (!plan.opted_in) return stop("it is no longer opted in");
  if (plan.steps.empty()) return {.kind = Kind::finish, .later = std::move(plan.later)};
  return take(plan.steps.front(), cluster, now);
}

void Sequencer::tried(const Step& step, Instant now) {
  tried_ = trial_key(step);
  // Time that was spent on a slot's copy is not granted again.
  if (step.action != Action::switch_over || !is_overdue(now)) deadline_ = now + goal_.limits.timeout;
}

void Sequencer::acting(const Move& move, const Cluster& cluster) {
  ++unanswered_;
  pending_ = in_doubt_ = move;
  if (move.step.action == Action::upgrade)
    old_image_ = our_container(*cluster.find(move.step.member), move.step.container)->image;
  fingerprint_.clear();
  first_renewal_.reset();
}

void Sequencer::acted(Instant now) {
  --unanswered_;
  accepted_.push_back(in_doubt_->step);
  pending_ = std::exchange(in_doubt_, std::nullopt);
  refusal_.clear();
  deadline_ = now + goal_.limits.timeout;
}

void Sequencer::refused(std::string why) {
  --unanswered_;
  refusal_ = std::move(why);
  pending_.reset();
  in_doubt_.reset();
}

std::optional<Move> Sequencer::confirm(const Cluster& cluster, Instant now) {
  if (!in_doubt_ || !has_taken_effect(in_doubt_->step, cluster)) return std::nullopt;
  acted(now);
  return pending_;
}

}  // namespace hush::rollout
