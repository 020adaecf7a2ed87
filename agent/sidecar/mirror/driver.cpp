#include "sidecar/mirror/driver.hpp"

#include <utility>

namespace hush::mirror {

Driver::Driver(const Executor& executor, model::Pod own, const machines::Live& live)
    : machine_(std::move(own), live, Clock::now()) {
  on<machines::act::Log>([](const auto& line) { log::write(line.level, line.message); });
  net::spawn(executor, keep_time());
}

void Driver::tell(const Event& event) {
  machines::Turn turn{Clock::now()};
  if (event) event(machine_, turn);
  machine_.advance(turn);

  if (turn.wake < std::exchange(wake_, turn.wake)) wake_sooner_.notify();
  for (auto& action : turn.actions) queue_.push_back(std::move(action));
  // An action can fail at once, and so lead to another turn. Its actions then wait for this one's.
  if (!std::exchange(carrying_out_, true)) {
    for (; !queue_.empty(); queue_.pop_front()) {
      if (const auto& handler = handlers_.at(queue_.front().index())) handler(queue_.front());
    }
    carrying_out_ = false;
  }
  // Last, so that a verdict or an answer, for which a Patroni is waiting, is sent before the watch's event.
  if (turn.changed) changed_.notify();
}

Task<> Driver::keep_time() {
  for (;;) {
    co_await wake_sooner_.wait(wake_);
    if (Clock::now() >= wake_) tell();
  }
}

}  // namespace hush::mirror
