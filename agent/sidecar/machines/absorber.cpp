#include "sidecar/machines/absorber.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "model/status.hpp"

namespace hush::machines {
namespace {

// The watch may bring a write well after its reply has been lost.
constexpr std::size_t kWritesRemembered = 4;

bool changes_role_or_state(const std::optional<std::string>& from, const std::optional<std::string>& to) {
  const auto before = model::parse_status(from.value_or("")).value_or(model::Status());
  const auto after = model::parse_status(to.value_or("")).value_or(model::Status());
  return before.role != after.role || before.state != after.state;
}

}  // namespace

Absorber::Absorber(Mirror& mirror, Witness& witness, Links& links, const Live& live, Instant now)
    : mirror_(mirror),
      witness_(witness),
      links_(links),
      live_(live),
      annotation_(mirror.self().status),
      annotation_hash_(hash_of(annotation_.value_or(""))),
      last_written_(now) {}

std::optional<Claim> Absorber::unwritten() const {
  const auto& members = mirror_.members();
  if (members.overlaid(mirror_.self().name)) return offer(members.shown_status(mirror_.self()));
  return inherited_ ? std::optional(offer(*inherited_)) : std::nullopt;
}

void Absorber::inherit(Claim unwritten) {
  if (unwritten.annotation_hash == annotation_hash_) inherited_ = std::move(unwritten.status);
}

void Absorber::consider(Turn& turn, Id request, PodWrite write) {
  if (write.patch.status && write.own_token) witness_.status_came_through_gate();
  if (write.patch.status && write.patch.status->size() > kLargestStatus) write.patch.does_more = true;
  waiting_.push_back({request, std::move(write), turn.now + live_.timing.patience()});
}

void Absorber::begin_write(Id request, const std::optional<std::string>& status) {
  in_flight_[request] = {status.has_value(), mirror_.self().version};
  if (!status) return;
  lately_written_.push_back(*status);
  if (lately_written_.size() > kWritesRemembered) lately_written_.pop_front();
}

void Absorber::write_ended(Turn& turn, Id request, WriteOutcome outcome) {
  const auto write = in_flight_.extract(request);
  if (!write) return;
  const auto name = mirror_.self().name;
  if (outcome.pod) {
    mirror_.replied(turn, *std::move(outcome.pod), write.mapped().before);
    if (!write.mapped().sets_status) return;
    // A write that restores the annotation's present value makes no event, so the overlay needs lifting.
    mirror_.members().lift(name);
    last_written_ = turn.now;
    inheriting_ = false;
    inherited_.reset();
    return;
  }
  // Otherwise a change from A to B and back could be absorbed against A, and leave the pod at B.
  if (!outcome.refused) mirror_.doubt_pod(turn, name);
  if (request == kOwnWrite) next_own_write_ = turn.now + live_.timing.loop_wait;
}

void Absorber::notice_foreign_writes(Turn& turn) {
  const auto& status = mirror_.self().status;
  if (status == annotation_) return;
  if (live_.pass_after_change > 0s && changes_role_or_state(annotation_, status))
    passing_until_ = turn.now + live_.pass_after_change;
  annotation_ = status;
  annotation_hash_ = hash_of(status.value_or(""));
  inheriting_ = false;
  inherited_.reset();
  if (std::ranges::find(lately_written_, status) == lately_written_.end())
    witness_.status_written_past_gate(turn);
}

std::optional<Obstacle> Absorber::own_obstacle(Turn& turn) const {
  if (const auto reason = witness_.why_not_showing())
    return Obstacle{*reason, reason == Reason::observe ? links_.unreachable_peer() : ""};
  if (!witness_.watching()) return Obstacle{Reason::starting};
  const auto doubted = mirror_.doubted_since();
  if (doubted && turn.reached(*doubted + live_.timing.patience())) return Obstacle{Reason::mirror_down};
  return std::nullopt;
}

// For readers outside the pod, and for a Patroni that may be alive although its agent hears nothing.
Instant Absorber::refresh_due() const {
  auto due = live_.settings.pod_refresh ? last_written_ + *live_.settings.pod_refresh : Instant::max();
  if (const auto since = links_.left_out_since())
    due = std::min(due, std::max(last_written_, *since) + live_.settings.heartbeat);
  return due;
}

void Absorber::pass(Turn& turn, const Waiting& waiting, const Obstacle& obstacle) {
  ++counts_.passed.at(static_cast<std::size_t>(obstacle.reason));
  begin_write(waiting.request, waiting.write.patch.status);
  turn.ask(act::Answer{waiting.request});
  turn.ask(act::Log{log::Level::debug, "passed a write to the pod: " + obstacle.sentence()});
}

// Returns whether it has been answered.
bool Absorber::decide(Turn& turn, const Waiting& waiting) {
  const bool late = turn.reached(waiting.deadline);
  if (in_flight_.contains(kOwnWrite) && !late) return false;

  // What must be passed whatever the peers say is never kept waiting.
  auto& members = mirror_.members();
  const auto& self = mirror_.self();
  std::optional<Obstacle> obstacle;
  if (const auto reason = why_no_candidate(waiting.write, self, members.shown_status(self)))
    obstacle = {*reason};
  if (!obstacle) obstacle = own_obstacle(turn);
  if (!obstacle && turn.now >= refresh_due()) obstacle = {Reason::refresh};
  if (!obstacle && last_written_ < passing_until_) obstacle = {Reason::refresh};
  if (!obstacle && waiting_.size() > 1) obstacle = {Reason::write_in_flight};
  if (!obstacle && (!in_flight_.empty() || mirror_.doubted_since())) {
    if (!late) return false;
    obstacle = {Reason::write_in_flight};
  }
  if (!obstacle) {
    obstacle = links_.obstacle(turn, live_.timing.patience());
    if (!obstacle) {
      inheriting_ = false;
      links_.claim(turn, offer(*waiting.write.patch.status));
      obstacle = links_.obstacle(turn, 0s);
      if (obstacle && !late) return false;
    }
    if (obstacle) last_refusal_.emplace(*obstacle, turn.now);
  }
  if (obstacle) {
    pass(turn, waiting, *obstacle);
    return true;
  }
  ++counts_.absorbed;
  last_refusal_.reset();
  inherited_.reset();
  members.lay(self, *waiting.write.patch.status);
  turn.ask(act::Answer{waiting.request, members.pod_json(self)});
  return true;
}

void Absorber::review(Turn& turn) {
  auto obstacle = own_obstacle(turn);
  if (!obstacle) obstacle = links_.obstacle(turn, live_.timing.patience());
  // A peer that refuses every offer looks well between them.
  if (!obstacle && last_refusal_ && last_refusal_->first.reason == Reason::peer_refused &&
      !turn.reached(last_refusal_->second + 2 * live_.timing.loop_wait)) {
    obstacle = last_refusal_->first;
  }
  // An obstacle is news once it has lasted. Most are gone by then. The wait for a peer counts towards that,
  // because its Patroni may be reading the annotation meanwhile.
  const bool obstructed = obstacle || links_.obstacle(turn, 0s);
  obstructed_since_ = obstructed ? std::optional(obstructed_since_.value_or(turn.now)) : std::nullopt;
  if (obstacle == not_hushed_ || (obstacle && !turn.reached(*obstructed_since_ + live_.timing.patience())))
    return;

  not_hushed_ = obstacle;
  if (!obstacle) {
    turn.ask(act::Log{log::Level::info, "absorbing position-only patches"});
    return;
  }
  constexpr std::array kExpected{Reason::observe, Reason::off, Reason::starting, Reason::other_store};
  const auto detail = links_.detail(*obstacle);
  turn.ask(act::Log{std::ranges::count(kExpected, obstacle->reason) > 0 ? log::Level::info : log::Level::warn,
                    fmt::format("not absorbing ({}): {}{}{}", name(obstacle->reason), obstacle->sentence(),
                                detail.empty() ? "" : ": ", detail)});
}

// The peers are to show what this member's Patroni is shown.
void Absorber::tell_peers(Turn& turn) {
  // A Patroni that runs, and sends no status, is not going to.
  running_since_ = witness_.running() ? std::optional(running_since_.value_or(turn.now)) : std::nullopt;
  if (inheriting_ && running_since_ && turn.reached(*running_since_ + 3 * live_.timing.loop_wait))
    inheriting_ = false;

  if (auto claim = unwritten()) {
    links_.claim(turn, *std::move(claim));
  } else if (!inheriting_) {
    links_.claim(turn, {.from = mirror_.self().version});
  }
}

// Once absorbing has stopped the pod needs the last status, and an idle or hung Patroni will not send it.
bool Absorber::pod_needs_status(Turn& turn) const {
  // A new worker gives Patroni time to send a newer one, so that a restart costs no write.
  if (inherited_) return witness_.silent() || !inheriting_;
  if (!mirror_.members().overlaid(mirror_.self().name)) return false;
  const auto refresh = refresh_due();
  return not_hushed_ || (refresh != Instant::max() && turn.reached(refresh + 2 * live_.timing.loop_wait));
}

void Absorber::advance(Turn& turn) {
  while (!waiting_.empty() && decide(turn, waiting_.front())) waiting_.pop_front();
  review(turn);
  if (!waiting_.empty() || !in_flight_.empty()) return;
  tell_peers(turn);
  if (!pod_needs_status(turn) || !turn.reached(next_own_write_)) return;
  auto status = *unwritten()->status;
  begin_write(kOwnWrite, status);
  turn.ask(act::WriteStatus{std::move(status), mirror_.self().version});
}

}  // namespace hush::machines
