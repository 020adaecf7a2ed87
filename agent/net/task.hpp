#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>

#include <boost/asio/awaitable.hpp>

#include "base/result.hpp"
#include "base/units.hpp"

namespace hush {

// A coroutine on the one event loop. Await it in the expression that makes it, or else see to it
// that whatever its arguments refer to outlives it.
template <class T = void>
using Task = boost::asio::awaitable<T>;
using Executor = boost::asio::any_io_executor;

}  // namespace hush

namespace hush::net {

// Starts `task` beside the caller. An exception that it lets out ends the event loop.
void spawn(const Executor& executor, Task<> task);

// Runs a new event loop until `task` has ended, and throws what it throws.
void run(Task<> task);

Task<> sleep(Duration duration);

// The next multiple of `period` since the program started. Waking up costs more than most chores do, and
// those that wait for this share a wake-up.
Instant next_tick(Duration period);
Task<> tick(Duration period);

// Lets everything else that is ready run first.
Task<> yield();

// Calls `handler` at each SIGINT or SIGTERM.
Task<> on_termination(std::function<void()> handler);

// A condition variable for tasks. A notification that nobody waits for is lost.
class Signal {
 public:
  Signal();
  ~Signal();

  void notify();

  // False if the deadline came first.
  Task<bool> wait(Instant deadline = Instant::max());

  // Checks `condition` now and at each notification. Returns its last value.
  Task<bool> wait_until(const std::function<bool()>& condition, Instant deadline = Instant::max());

 private:
  struct Waiters;
  std::shared_ptr<Waiters> waiters_;
};

}  // namespace hush::net
