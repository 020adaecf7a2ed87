#include "tools/rollout/course.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/names.hpp"
#include "tools/rollout/injection.hpp"
#include "tools/terminal/human.hpp"

namespace hush::rollout {
namespace {

using Kind = Move::Kind;

// Patroni turns a candidate down that is too far behind at that moment, which costs nothing.
constexpr unsigned kSwitchoverTries = 3;

std::string trial_key(const Step& step) {
  return step.uid + ' ' + step.image;
}

}  // namespace

Course::Course(Goal goal, std::vector<Step> agreed, Instant now)
    : goal_(std::move(goal)), agreed_(std::move(agreed)), deadline_(now + goal_.limits.timeout) {}

bool Course::is_steady(const Cluster& cluster, bool healthy) {
  const std::string present = healthy ? fingerprint(cluster) : "";
  const std::string renewal = JsonView(cluster.lock).annotation("renewTime").str();
  if (present != fingerprint_) renewal_ = renewal;
  fingerprint_ = present;
  return healthy && renewal != renewal_;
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
  Move move{.kind = Kind::act, .step = step};
  if (step.action == Action::switch_over) {
    if (switched_over_) return stop(step.member + " has become the leader again");
    if (refused_switchovers_ == kSwitchoverTries)
      return stop(fmt::format("Patroni did not switch over; the log of {} says why", step.member));
    const Member* candidate = choose_candidate(cluster, wall);
    if (candidate == nullptr) return wait("no synchronous standby may become the leader", cluster, now);
    move.candidate = candidate->name;
  }
  // The kubelet calls a spare ready that hangs, and without it Patroni would bypass the agent for good.
  const auto& report = cluster.find(step.member)->report;
  if (step.container == kSidecar && !step.repair && report && report->spare == "down" && !report->stale(wall))
    return wait(fmt::format("the spare in {} does not answer its agent", step.member), cluster, now);
  // Before the switchover too, which would be in vain if the old leader could not be replaced.
  if (tried_ != trial_key(step)) move.kind = Kind::try_node;
  return move;
}

Move Course::decide(Cluster cluster, const Admissions* admissions, Instant now, status::WallTime wall) {
  const std::vector<Trouble> troubles = find_troubles(cluster, goal_.limits, wall);
  const bool steady = is_steady(cluster, troubles.empty());
  if (steady && pending_) {
    if (pending_->step.action == Action::switch_over) {
      switched_over_ = cluster.leader()->name != pending_->step.member;
      if (!switched_over_) ++refused_switchovers_;
    }
    pending_.reset();
  }
  if (troubles.empty() && !steady)
    return wait(refusal_.empty() ? "the leader has yet to renew its lock" : refusal_, cluster, now);

  // What a step has caused is waited out. Other trouble may call for a repair, or be a reason to keep off.
  const bool lasting = !std::ranges::all_of(troubles, &Trouble::passing);
  const bool repairing = pending_ && pending_->step.repair;
  if (!steady && (!lasting || (pending_ && !repairing))) return wait(troubles.front().text, cluster, now);

  const auto is_admitted = [&](const Member& member) { return admissions->contains(member.name); };
  if (admissions == nullptr || !std::ranges::all_of(cluster.members, is_admitted))
    return {.kind = Kind::dry_run};
  overlook_new_bypasses(cluster, agreed_);
  const Plan plan = make_plan(cluster, *admissions, goal_, wall);
  if (!steady && repairing && (plan.steps.empty() || !plan.steps.front().repair))
    return wait(troubles.front().text, cluster, now);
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
  pending_ = move;
  old_image_ = our_container(cluster.find(move.step.member)->pod, move.step.container)["image"].str();
  fingerprint_.clear();
}

void Course::acted(Instant now) {
  ++accepted_;
  refusal_.clear();
  deadline_ = now + goal_.limits.timeout;
}

void Course::refused(std::string why) {
  refusal_ = std::move(why);
  pending_.reset();
}

}  // namespace hush::rollout
