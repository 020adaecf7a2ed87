#pragma once

#include <functional>
#include <string>

#include <sys/types.h>

#include "net/channel.hpp"
#include "net/listener.hpp"
#include "net/shared_sockets.hpp"
#include "sidecar/machines/restarts.hpp"
#include "sidecar/sandbox/access.hpp"
#include "sidecar/worker/worker.hpp"

namespace hush::supervisor {

sandbox::Access worker_access(const worker::AgentConfig& config);

// One worker process. It is forked and not executed anew, so that the two processes share their memory.
class Child {
 public:
  // Call it while no event loop is running on this thread. `inheritance` gets its heartbeat socket here.
  static Result<Child> fork(const Executor& executor, const worker::AgentConfig& config,
                            worker::Inheritance inheritance);

  // Calls `on_heartbeat` until the worker dies or falls silent.
  Task<> listen(std::function<void(const machines::WorkerHeartbeat&)> on_heartbeat,
                net::AcceptObserver on_accept);

  void tell(const machines::PortReport& port);
  bool well() const { return well_; }

  // Kills the worker and cuts its connections, of which other processes have copies.
  void kill();

  struct End {
    machines::Restarts::Ending kind;
    std::string text;
  };
  // Waits for the killed process, and says how it ended.
  Task<End> reap() const;

 private:
  Child(pid_t pid, net::Channel channel) : pid_(pid), channel_(std::move(channel)) {}

  pid_t pid_;
  net::Channel channel_;
  std::optional<machines::PortReport> told_;
  net::ConnectionCopies connections_;
  bool well_ = true;
  bool hung_ = false;
};

}  // namespace hush::supervisor
