#include "tools/rollout/course.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "base/names.hpp"
#include "tools/rollout/injection.hpp"
#include "tools/terminal/human.hpp"

namespace hush::rollout {
namespace {

using Kind = Move::Kind;

// Patroni turns a candidate down that is too far behind at that moment, which costs nothing.
constexpr int kSwitchoverTries = 3;

std::string trial_key(const Step& step) {
  return step.uid + ' ' + step.image;
}

bool has_taken_effect(const Move& move, const Cluster& cluster) {
  const Step& step = move.step;
  const Member* member = cluster.find(step.member);
  if (step.action == Action::switch_over) return is_switching_over(cluster) || cluster.leader() != member;
  if (member == nullptr || member->uid() != step.uid) return true;
  const JsonView pod = member->pod;
  return step.action == Action::replace ? pod["metadata"]["deletionTimestamp"].exists()
                                        : our_container(pod, step.container)["image"].text() == step.image;
}

}  // namespace

Course::Course(Goal goal, std::vector<Step> agreed, Instant now)
    : goal_(std::move(goal)), agreed_(std::move(agreed)), deadline_(now + goal_.limits.timeout) {}

bool Course::is_steady(const Cluster& cluster, bool healthy) {
  const std::string present = healthy ? fingerprint(cluster) : "";
  const std::string renewal = JsonView(cluster.lock).annotation("renewTime").str();
  if (present != fingerprint_) renewal_ = renewal;
  fingerprint_ = present;
  if (!first_renewal_) first_renewal_ = renewal;
  return healthy && (renewal != renewal_ || cluster.identity.store.empty());
}

Move Course::stop(std::string why) const {
  return {.kind = has_acted() ? Kind::fail : Kind::leave_alone, .text = std::move(why)};
}

Move Course::wait(std::string what, const Cluster& cluster, Instant now) const {
  const Member* member = pending_ ? cluster.find(pending_->step.member) : nullptr;
  const bool upgrading =
      member != nullptr && pending_->step.action == Action::upgrade && !pending_->step.repair;
  // The pod is unready meanwhile, so a container that cannot start is not given the whole timeout.
  const bool stuck =
      upgrading && !why_stuck(our_container_status(member->pod, pending_->step.container)).empty();
  if (!stuck && !is_overdue(now)) return {.kind = Kind::wait, .text = std::move(what)};

  Move move =
      stop(stuck ? what : fmt::format("after {}, {}", terminal::duration(goal_.limits.timeout), what));
  if (upgrading && !is_up(member->pod, pending_->step.container)) {
    move.kind = Kind::undo;
    move.step = pending_->step;
    move.step.image = old_image_;
  } else if (pending_ && pending_->step.action == Action::switch_over &&
             JsonView(cluster.failover).annotation("member").text() == pending_->candidate) {
    move.kind = Kind::withdraw;  // or Patroni might act on it when nobody expects that
  }
  return move;
}

Move Course::take(const Step& step, const Cluster& cluster, Instant now, status::WallTime wall) {
  if (!is_agreed(step, agreed_))
    return stop(fmt::format("the next step was not in the plan: {}; run again", describe(step)));
  if (is_overdue(now) && !refusal_.empty()) return wait(refusal_, cluster, now);
  const auto times_taken = std::ranges::count_if(accepted_, [&](const Step& earlier) {
    return earlier.action == step.action && earlier.uid == step.uid && earlier.container == step.container;
  });
  if (step.action == Action::upgrade && times_taken > 0)
    return stop(fmt::format("{} in {} did not keep the image {}", step.container, step.member, step.image));
  if (step.repair && step.action != Action::upgrade && !step.patroni_down &&
      JsonView(cluster.lock).annotation("renewTime").text() == first_renewal_) {
    return wait("the leader has yet to renew its lock", cluster, now);
  }
  Move move{.kind = Kind::act, .step = step};
  if (step.action == Action::switch_over) {
    if (deposed_.contains(step.uid)) return stop(step.member + " has become the leader again");
    if (times_taken == kSwitchoverTries)
      return stop(fmt::format("Patroni did not switch over; the log of {} says why", step.member));
    const Member* candidate = choose_candidate(cluster, goal_.limits, wall);
    if (candidate == nullptr) return wait("no replica is ready to become the leader", cluster, now);
    move.candidate = candidate->name;
  }
  // The kubelet calls a spare ready that hangs, and without it Patroni would bypass the agent for good.
  const auto& report = cluster.find(step.member)->report;
  if (step.container == kSidecar && !step.repair && report && report->spare == "down" && !report->stale(wall))
    return wait(fmt::format("the spare in {} does not answer its agent", step.member), cluster, now);
  // Before a switchover too, which would be in vain if the old leader could not be replaced; but not while
  // clients are cut off from that leader.
  const bool urgent = step.patroni_down || (step.repair && step.action == Action::switch_over);
  if (!urgent && tried_ != trial_key(step)) move.kind = Kind::try_node;
  return move;
}

Move Course::decide(Cluster cluster, const Admissions* admissions, Instant now, status::WallTime wall) {
  hold_to(agreed_, cluster);
  const std::vector<Trouble> troubles = find_troubles(cluster, goal_.limits, wall);
  const bool steady = is_steady(cluster, troubles.empty());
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
  if (!steady && (!lasting || (pending_ && !repairing))) return wait(troubles.front().text, cluster, now);

  const auto is_admitted = [&](const Member& member) { return admissions->contains(member.name); };
  if (admissions == nullptr || !std::ranges::all_of(cluster.members, is_admitted))
    return {.kind = Kind::dry_run};
  const Plan plan = make_plan(cluster, *admissions, goal_, wall);
  if (!steady && (plan.steps.empty() || !plan.steps.front().repair)) {
    if (!plan.waits_for.empty()) return wait(plan.waits_for, cluster, now);
    if (repairing) return wait(troubles.front().text, cluster, now);
  }
  if (!plan.obstacle.empty()) return stop(plan.obstacle);
  if (!plan.opted_in) return stop("it is no longer opted in");
  if (plan.steps.empty()) return {.kind = Kind::finish};
  return take(plan.steps.front(), cluster, now, wall);
}

void Course::tried(const Step& step, Instant now) {
  tried_ = trial_key(step);
  deadline_ = now + goal_.limits.timeout;
}

void Course::acting(const Move& move, const Cluster& cluster) {
  ++unanswered_;
  pending_ = in_doubt_ = move;
  old_image_ = our_container(cluster.find(move.step.member)->pod, move.step.container)["image"].str();
  fingerprint_.clear();
  first_renewal_.reset();
}

void Course::acted(Instant now) {
  --unanswered_;
  accepted_.push_back(in_doubt_->step);
  pending_ = std::exchange(in_doubt_, std::nullopt);
  refusal_.clear();
  deadline_ = now + goal_.limits.timeout;
}

void Course::refused(std::string why) {
  --unanswered_;
  refusal_ = std::move(why);
  pending_.reset();
  in_doubt_.reset();
}

std::optional<Move> Course::confirm(const Cluster& cluster, Instant now) {
  if (!in_doubt_ || !has_taken_effect(*in_doubt_, cluster)) return std::nullopt;
  acted(now);
  return pending_;
}

}  // namespace hush::rollout
