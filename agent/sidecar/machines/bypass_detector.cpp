#include "sidecar/machines/bypass_detector.hpp"

#include <algorithm>
#include <utility>

namespace hush::machines {
namespace {

constexpr Duration kTimeToListAgain = 2s;
// After a change of worker, Patroni needs a moment to come back to the gate.
constexpr Duration kTimeToReconnect = 4s;
// A patronictl is usually done by then.
constexpr Duration kLongWatch = 10s;
// GET /cluster waits while Patroni lists, and could then take the one wake-up that its HA loop needs.
constexpr Duration kClearOfLists = 500ms;
// A single sign of a bypass can be somebody's edit of the pod, or an event that Patroni has not read yet.
constexpr unsigned kSignsToBeSure = 2;
// A worker that was paused reads many loops' writes at once, before it hears that the spare relayed them.
constexpr Duration kBacklogArrivesIn = 500ms;
// The watch may bring a write well after its reply has been lost.
constexpr std::size_t kWritesRemembered = 4;

}  // namespace

BypassDetector::BypassDetector(Mirror& mirror, const Feed& feed, const Live& live, Instant now)
    : mirror_(mirror),
      feed_(feed),
      live_(live),
      proved_(!mirror.self().status),
      unwatched_since_(now),
      annotation_(mirror.self().status) {}

void BypassDetector::suspect(bool new_sign) {
  proved_ = through_gate_ = false;
  // What goes through the relay is not seen here either, but it is on its way back.
  if (new_sign && !live_.relayed) ++signs_;
}

bool BypassDetector::recently_past_gate(Turn& turn) const {
  return past_gate_ && !turn.reached(*past_gate_ + 3 * live_.timing.loop_wait);
}

void BypassDetector::prove() {
  proved_ = true;
  signs_ = 0;
}

// A Patroni that runs, and reads its pods from the gate, would have a watch here by now.
bool BypassDetector::overdue_to_watch(Turn& turn) const {
  return !feed_.watched() && (!mirror_.selector() || mirror_.up()) &&
         turn.now - unwatched_since_ > kTimeToReconnect;
}

// A REST port that has never been open may be the wrong one, and says nothing about a Patroni that writes.
bool BypassDetector::surely_stopped(Turn& turn) const {
  if (last_probe_ != Probe::port_closed) return false;
  return !last_write_ ||
         (turn.now >= *last_write_ + 3 * live_.timing.loop_wait && (port_was_open_ || !mirror_.self().ready));
}

// Patroni's requests and its watches have separate connections, so they can take different ways.
void BypassDetector::status_came_through_gate(Turn& turn) {
  through_gate_ = true;
  last_write_ = turn.now;
  past_gate_.reset();
  if (overdue_to_watch(turn)) suspect();
}

void BypassDetector::expect_status(std::string status) {
  expected_.push_back(std::move(status));
  if (expected_.size() > kWritesRemembered) expected_.pop_front();
}

void BypassDetector::detect_foreign_write(Turn& turn) {
  const auto& status = mirror_.self().status;
  if (status == annotation_) return;
  // An earlier worker's removal of the positions can land late, and Patroni never writes such a status.
  const bool stripped = annotation_ && status && model::lost_only_positions(*annotation_, *status);
  annotation_ = status;
  if (stripped || std::ranges::find(expected_, status) != expected_.end()) return;
  const bool new_sign = turn.now >= next_write_counts_;
  if (new_sign) next_write_counts_ = turn.now + kBacklogArrivesIn;
  suspect(new_sign);
  past_gate_ = last_write_ = turn.now;
}

void BypassDetector::probed(Turn& turn, Probe outcome) {
  last_probe_ = outcome;
  if (outcome == Probe::answered) last_answer_ = turn.now;
  port_was_open_ = port_was_open_ || (outcome != Probe::port_closed && mirror_.self().status);
  if (outcome == Probe::answered && overdue_to_watch(turn)) {
    // Patroni opens its REST port only once it has read its store. If that were Kubernetes, it would have
    // listed pods by now, through the gate or through a relay.
    other_store_ = !mirror_.self().status && !mirror_.selector() && !live_.relayed;
    if (!other_store_) suspect();
  }
  if (!feed_.watched() && (!mirror_.selector() || mirror_.up()) && surely_stopped(turn)) prove();
}

void BypassDetector::proof(Turn& turn, std::optional<bool> tag_shown) {
  asking_ = false;
  mirror_.tag_own_pod("");
  if (tag_shown == true && !recently_past_gate(turn)) {
    prove();
  } else if (tag_shown == false) {
    suspect();
  }
  next_question_ = turn.now + (signs_ < kSignsToBeSure && tag_shown ? 1s : live_.timing.loop_wait);
}

void BypassDetector::advance(Turn& turn) {
  detect_foreign_write(turn);
  // A write that missed the gate is no sign of a bypass if the relay carried it, which we may learn only
  // afterwards.
  if (live_.relayed && signs_ < kSignsToBeSure) signs_ = 0;
  const bool watched = feed_.watched();
  if (live_.relayed && !watched && !surely_stopped(turn)) suspect();
  if (std::exchange(was_watched_, watched) != watched) watch_changed_ = unwatched_since_ = turn.now;
  // Beside a Patroni that has stopped, a watch is a patronictl's.
  watching_ = (watched && !surely_stopped(turn)) ||
              (watching_ && !turn.reached(std::max(watch_changed_, feed_.list_due()) + kTimeToListAgain));
  // Patroni cannot be expected to watch while the API server does not let it.
  if (mirror_.selector() && !mirror_.up()) unwatched_since_ = turn.now;

  const auto& self = mirror_.self();
  if (self.status || mirror_.selector()) other_store_ = false;

  if (proved_ || asking_ || !watched || !mirror_.live() || recently_past_gate(turn)) return;
  if (last_probe_ && !running() && through_gate_) {
    // Where the REST API is closed to the agent, the best signs are the daemon's write and a watch that
    // lasts. If that is a patronictl's after all, the first write after its end shows it.
    if (turn.reached(std::max(watch_changed_, last_answer_) + kLongWatch)) prove();
  } else if (last_probe_ == Probe::answered && self.status &&
             turn.reached(std::max(next_question_, watch_changed_ + kClearOfLists))) {
    asking_ = true;
    const auto value = std::to_string(turn.now.time_since_epoch().count());
    mirror_.tag_own_pod(value);
    turn.ask(act::AskPatroni{value});
  }
}

std::optional<Reason> BypassDetector::why_not_showing() const {
  if (live_.settings.mode == Mode::off) return live_.in_path ? Reason::switching_off : Reason::off;
  if (live_.settings.mode == Mode::relay) return Reason::relay;
  if (live_.untrusted) return Reason::untrusted;
  if (live_.settings.mode == Mode::observe) return Reason::observe;
  if (other_store_) return Reason::other_store;
  if (mirror_.selector() && !mirror_.live())
    return mirror_.on_first_try() ? Reason::starting : Reason::mirror_down;
  if (!proved_) return signs_ >= kSignsToBeSure ? Reason::bypassed : Reason::starting;
  if (!mirror_.selector()) return Reason::starting;
  return std::nullopt;
}

}  // namespace hush::machines
