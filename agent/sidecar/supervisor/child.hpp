#pragma once

#include <functional>
#include <string>

#include <sys/types.h>

#include "net/stream.hpp"
#include "sidecar/worker/worker.hpp"

namespace hush::supervisor {

// One worker process. It is forked and not executed anew, so that the two processes share their memory.
class Child {
 public:
  // Call it while no event loop is running on this thread. `inheritance` gets its pulse socket here.
  static Result<Child> fork(const Executor& executor, const worker::AgentConfig& config,
                            worker::Inheritance inheritance);

  // Calls `on_pulse` until the worker dies or falls silent. Returns whether it fell silent.
  Task<bool> listen(const std::function<void(const worker::Pulse&)>& on_pulse);

  void kill() const;

  // Waits for the killed process, and says how it ended.
  Task<std::string> reap() const;

 private:
  Child(pid_t pid, net::Stream pulses) : pid_(pid), pulses_(std::move(pulses)) {}

  pid_t pid_;
  net::Stream pulses_;
};

}  // namespace hush::supervisor
