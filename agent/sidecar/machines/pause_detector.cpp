#include "sidecar/machines/pause_detector.hpp"

namespace hush::machines {
namespace {

// Each step counts from when the last was taken. If this process stood still too, as when the whole pod or
// node does, the other so gets time to speak.
constexpr Duration kLastCall = 250ms;
// A process that was stopped by a signal wakes itself after its longest silence.
constexpr Duration kTimeToThaw = 400ms;

}  // namespace

void PauseDetector::heard(Instant now, Duration next_within) {
  state_ = State::alive;
  next_step_ = now + next_within - kLastCall;
}

PauseDetector::State PauseDetector::check(Turn& turn, Instant worker_alive_until) {
  if (worker_alive_until - kLastCall > turn.now) {
    state_ = State::alive;
    next_step_ = std::max(next_step_, worker_alive_until - kLastCall);
  }
  if (state_ == State::paused || !turn.reached(next_step_)) return state_;
  state_ = static_cast<State>(static_cast<int>(state_) + 1);
  next_step_ = turn.now + (state_ == State::overdue ? kLastCall : kTimeToThaw);
  if (state_ != State::paused) turn.reached(next_step_);
  return state_;
}

}  // namespace hush::machines
