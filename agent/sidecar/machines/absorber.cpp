#include "sidecar/machines/absorber.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "model/status.hpp"

namespace hush::machines {
namespace {

model::Status read_status(const std::optional<std::string>& annotation) {
  return model::parse_status(annotation.value_or("")).value_or(model::Status());
}

bool same_role_and_state(const model::Status& a, const model::Status& b) {
  return a.role == b.role && a.state == b.state;
}

}  // namespace

Absorber::Absorber(Mirror& mirror, BypassDetector& bypass, Links& links, const Live& live, Instant now)
    : mirror_(mirror),
      bypass_(bypass),
      links_(links),
      live_(live),
      annotation_(mirror.self().status),
      annotation_hash_(hash_of(annotation_.value_or(""))),
      annotation_has_position_(read_status(annotation_).has_position()),
      // Positions that are in the annotation already are of unknown age.
      last_written_(live.settings.pod_refresh ? now : now - 2 * live.timing.loop_wait) {}

void Absorber::consider(Turn& turn, Id request, PodWrite write) {
  if (write.patch.status && write.own_token) bypass_.status_came_through_gate(turn);
  if (write.patch.status && write.patch.status->size() > kLargestStatus) write.patch.does_more = true;
  waiting_.push_back({request, std::move(write), turn.now + live_.timing.patience()});
}

void Absorber::write_ended(Turn& turn, Id request, WriteOutcome outcome) {
  const auto write = in_flight_.extract(request);
  if (!write) return;
  const auto name = mirror_.self().name;
  const auto& [effect, before, offered] = write.mapped();
  // A mutating webhook could put the positions back.
  const bool worked = outcome.pod && (effect != InFlight::Effect::removes_positions ||
                                      !read_status(outcome.pod->status).has_position());
  if (offered || worked) retry_whole_ = !worked;
  if (worked) {
    mirror_.replied(turn, *std::move(outcome.pod), before);
    if (request == kOwnWrite) own_write_pause_ = {};
    if (effect != InFlight::Effect::sets_status) return;
    if (offered && mirror_.own() != nullptr && mirror_.self().status == model::without_positions(*offered)) {
      mirror_.lay(mirror_.self(), *offered);
    } else {
      // A write that restores the annotation's present value makes no event, so the overlay needs lifting.
      mirror_.lift(name);
    }
    last_written_ = turn.now;
    status_known_ = true;
    return;
  }
  // Otherwise a change from A to B and back could be absorbed against A, and leave the pod at B.
  if (!outcome.refused) mirror_.doubt_pod(turn, name);
  if (request != kOwnWrite) return;
  // The first failure is most often a conflict with the kubelet, which is over at once.
  const auto loop = live_.timing.loop_wait;
  own_write_pause_ = std::clamp<Duration>(own_write_pause_ * 2, loop / 8, 4 * loop);
  next_own_write_ = turn.now + own_write_pause_;
}

void Absorber::follow_annotation(Turn& turn) {
  const auto& status = mirror_.self().status;
  if (status == annotation_) return;
  const auto before = read_status(annotation_);
  const auto after = read_status(status);
  if (!same_role_and_state(before, after)) passing_until_ = turn.now + live_.settings.pass_after_change;
  // An earlier worker's removal of the positions tells this one nothing about the member.
  if (after.has_position() || after.shape != before.shape) status_known_ = true;
  annotation_ = status;
  annotation_hash_ = hash_of(status.value_or(""));
  annotation_has_position_ = after.has_position();
  last_written_ = turn.now;
  // The watch can be quicker than the reply.
  for (const auto& [request, write] : in_flight_) {
    if (write.offered && mirror_.own() != nullptr && status == model::without_positions(*write.offered))
      mirror_.lay(mirror_.self(), *write.offered);
  }
}

std::optional<Obstacle> Absorber::own_obstacle(Turn& turn) const {
  if (const auto reason = bypass_.why_not_showing())
    return Obstacle{*reason, reason == Reason::observe ? links_.unreachable_peer() : ""};
  if (!bypass_.watching()) return Obstacle{Reason::starting};
  const auto doubted = mirror_.doubted_since();
  if (doubted && turn.reached(*doubted + live_.timing.patience())) return Obstacle{Reason::mirror_down};
  return std::nullopt;
}

// Readers that do not pass a gate would take the annotation's positions for the present ones.
bool Absorber::must_be_stripped() const {
  return annotation_has_position_ && !live_.settings.pod_refresh;
}

// Every Patroni sees the overlay. That stays so while the agent only checks its watch, and passes patches.
bool Absorber::overlay_is_enough(Turn& turn) const {
  return !not_hushed_ || (not_hushed_->reason == Reason::mirror_down && mirror_.live() &&
                          !links_.obstacle(turn, live_.timing.patience()));
}

// Positions that never enter the annotation need no second write to take them out.
bool Absorber::can_pass_stripped(Turn& turn, const std::string& status) const {
  const auto after = read_status(status);
  // Their removal is the late write that some operators wait for.
  const bool operator_waits =
      live_.settings.pass_after_change > 0s &&
      (turn.now < passing_until_ || !same_role_and_state(read_status(annotation_), after));
  return after.has_position() && annotation_ && !annotation_has_position_ && in_flight_.empty() &&
         !retry_whole_ && !operator_waits && !live_.settings.pod_refresh && !bypass_.why_not_showing() &&
         overlay_is_enough(turn) && !links_.obstacle(turn, live_.timing.patience() / 4);
}

// From when a patch has to reach the pod, for the sake of those readers.
Instant Absorber::refresh_due() const {
  if (const auto period = live_.settings.pod_refresh)
    return annotation_has_position_ ? last_written_ + *period : last_written_;
  // The positions should have been removed by then. If that fails, they must not grow old.
  return must_be_stripped() ? last_written_ + live_.timing.loop_wait * 7 / 4 : Instant::max();
}

void Absorber::pass(Turn& turn, const Waiting& waiting, Why why) {
  if (const auto* reason = std::get_if<PassReason>(&why)) {
    ++counts_.passed.at(static_cast<std::size_t>(*reason));
  } else {
    ++counts_.passed_unhushed.at(static_cast<std::size_t>(std::get<Reason>(why)));
  }
  const auto& status = waiting.write.patch.status;
  const bool peers_are_no_cause = why == Why(PassReason::changed) ||
                                  why == Why(PassReason::write_in_flight) || why == Why(Reason::mirror_down);
  std::optional<std::string> stripped;
  if (peers_are_no_cause && can_pass_stripped(turn, *status)) {
    stripped = model::without_positions(*status);
    links_.send(turn, {status, hash_of(*stripped)});
  }
  in_flight_[waiting.request] = {status ? InFlight::Effect::sets_status : InFlight::Effect::none,
                                 mirror_.self().version, stripped ? status : std::nullopt};
  if (status) bypass_.expect_status(stripped.value_or(*status));
  turn.ask(act::Answer{waiting.request, std::nullopt, std::move(stripped)});
  turn.ask(
      act::Log{log::Level::debug, fmt::format("passed a write to the pod ({})",
                                              std::visit([](auto reason) { return name(reason); }, why))});
}

// Returns whether the write has been answered.
bool Absorber::decide(Turn& turn, const Waiting& waiting) {
  const bool late = turn.reached(waiting.deadline);
  const auto& self = mirror_.self();
  const auto& status = waiting.write.patch.status;
  const auto no_candidate = why_no_candidate(waiting.write, self, mirror_.members().shown_status(self));
  // The agent's own write has a precondition, so it can undo only a write that leaves the pod as it is.
  if (in_flight_.contains(kOwnWrite) && !late && (!no_candidate || status == annotation_)) return false;

  const auto passed = [&](Why why) {
    pass(turn, waiting, why);
    return true;
  };
  // What must be passed whatever the peers say is never kept waiting.
  if (no_candidate) return passed(*no_candidate);
  if (const auto obstacle = own_obstacle(turn)) return passed(obstacle->reason);
  // The removal of the positions can be the late write that the operator waits for.
  const bool operator_waits = (must_be_stripped() ? turn.now : last_written_) < passing_until_;
  if (turn.now >= refresh_due() || operator_waits) return passed(PassReason::refresh);
  if (waiting_.size() > 1) return passed(PassReason::write_in_flight);
  if (!in_flight_.empty() || mirror_.doubted_since()) return late && passed(PassReason::write_in_flight);

  auto obstacle = links_.obstacle(turn, live_.timing.patience());
  if (!obstacle) {
    status_known_ = true;
    links_.send(turn, offer(*status));
    obstacle = links_.obstacle(turn, 0s);
    if (obstacle && !late) return false;
  }
  if (obstacle) {
    last_refusal_.emplace(*obstacle, turn.now);
    return passed(obstacle->reason);
  }
  ++counts_.absorbed;
  last_refusal_.reset();
  retry_whole_ = false;
  mirror_.lay(self, *status);
  turn.ask(act::Answer{waiting.request, mirror_.members().pod_json(self)});
  return true;
}

void Absorber::update_hushed(Turn& turn) {
  auto obstacle = own_obstacle(turn);
  // No peer can confirm an offer before the write that it extends has landed.
  const bool peers_count =
      std::ranges::none_of(in_flight_, [](const auto& entry) { return entry.second.offered.has_value(); });
  if (!obstacle && peers_count) obstacle = links_.obstacle(turn, live_.timing.patience());
  // A peer that refuses every offer looks well between them.
  if (!obstacle && last_refusal_ && last_refusal_->first.reason == Reason::peer_refused &&
      !turn.reached(last_refusal_->second + 2 * live_.timing.loop_wait)) {
    obstacle = last_refusal_->first;
  }
  // An obstacle is news once it has lasted. Most are gone by then. The wait for a peer counts towards that,
  // because its Patroni may be reading the annotation meanwhile.
  obstructed_since_ =
      since(obstacle || (peers_count && links_.obstacle(turn, 0s)), obstructed_since_, turn.now);
  if (obstacle == not_hushed_ || (obstacle && !turn.reached(*obstructed_since_ + live_.timing.patience())))
    return;

  not_hushed_ = obstacle;
  turn.changed = true;
  if (!obstacle) {
    turn.ask(act::Log{log::Level::info, "absorbing position-only patches"});
    return;
  }
  constexpr std::array kExpected{Reason::observe,       Reason::relay,    Reason::off,
                                 Reason::switching_off, Reason::starting, Reason::other_store};
  const auto detail = links_.detail(*obstacle);
  turn.ask(act::Log{std::ranges::count(kExpected, obstacle->reason) > 0 ? log::Level::info : log::Level::warn,
                    fmt::format("not absorbing ({}): {}{}{}", name(obstacle->reason), obstacle->sentence(),
                                detail.empty() ? "" : ": ", detail)});
}

// The peers are to show what this member's Patroni is shown.
void Absorber::tell_peers(Turn& turn) {
  // A Patroni that runs, and sends no status, is not going to.
  running_since_ = since(bypass_.running(), running_since_, turn.now);
  if (!status_known_ && running_since_ && turn.reached(*running_since_ + 3 * live_.timing.loop_wait))
    status_known_ = true;
  if (!status_known_) return;

  const auto& self = mirror_.self();
  const auto& members = mirror_.members();
  links_.send(turn, members.overlaid(self.name) ? offer(members.shown_status(self))
                                                : StatusUpdate{.from = self.version});
}

void Absorber::write_status(Turn& turn, std::string status, InFlight::Effect effect) {
  in_flight_[kOwnWrite] = {effect, mirror_.self().version};
  bypass_.expect_status(status);
  turn.ask(act::WriteStatus{std::move(status), mirror_.self().version});
}

void Absorber::tend_annotation(Turn& turn) {
  if (!status_known_ || !turn.reached(next_own_write_)) return;
  const auto loop = live_.timing.loop_wait;
  const auto& self = mirror_.self();

  // Once absorbing has stopped the pod needs the last status, and an idle or hung Patroni will not send it.
  if (mirror_.members().overlaid(self.name) &&
      (!overlay_is_enough(turn) || (live_.settings.pod_refresh && turn.reached(refresh_due() + 2 * loop)))) {
    write_status(turn, std::string(mirror_.members().shown_status(self)), InFlight::Effect::sets_status);
    return;
  }
  // The positions go a little more than a loop after a write, so that a run of real changes costs one
  // removal. An idle member's go too: its next position may be the checkpoint before an operator's
  // conditional delete.
  if (!not_hushed_ && !obstructed_since_ && must_be_stripped() &&
      turn.reached(std::max(last_written_ + loop * 5 / 4, passing_until_))) {
    write_status(turn, model::without_positions(*annotation_), InFlight::Effect::removes_positions);
  }
}

void Absorber::advance(Turn& turn) {
  follow_annotation(turn);
  while (!waiting_.empty() && decide(turn, waiting_.front())) waiting_.pop_front();
  const bool settled = waiting_.empty() && in_flight_.empty();
  if (settled) tell_peers(turn);
  update_hushed(turn);
  if (settled) tend_annotation(turn);
}

}  // namespace hush::machines
