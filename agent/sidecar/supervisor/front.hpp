#pragma once

#include <functional>

#include "sidecar/spare/partner.hpp"
#include "sidecar/worker/worker.hpp"

namespace hush::supervisor {

// Decides who carries Patroni's connections: the worker, this process's relay, the spare, or nobody.
// Whenever it has the choice, it cuts a connection only just after the worker has seen that lists work.
class Front {
 public:
  struct Worker {
    std::function<void(const worker::Briefing&)> brief;
    // It has the wrong socket, and can be ended now.
    std::function<void()> replace;
  };

  Front(const Executor& executor, const relay::RelayConfig& config);

  // Fails if the port cannot be had, and there is no spare that might pass it.
  Result<> open();
  // Waits a moment for a spare to pass it.
  Task<> wait_for_port();

  // Returns the socket for the new worker, if it is to have one.
  os::Descriptor worker_starts(Worker worker);
  void worker_ended();
  void on_pulse(const worker::Pulse& pulse);
  void on_accept(const os::Descriptor& connection) { spare_.share(connection); }
  void set_gate_trusted(bool trusted);

  // After SIGTERM: ends when the process may.
  Task<> leave();
  bool stopping() const { return spare_.stopping(); }

  const worker::Briefing& briefing() const { return briefing_; }
  // As the last worker knew it.
  const model::Timing& timing() const { return pulse_.timing; }

 private:
  Task<> keep_meeting_spare();
  bool spare_has_run() const;
  void note_spare();
  bool follow_mode();
  void review();

  bool listed() const { return Clock::now() < pulse_.listed_until; }
  bool worker_may_end() const { return !pulse_.patroni_connected || listed(); }
  // Only a worker that has read its pod can try lists.
  bool may_leave() const { return worker_may_end() && (!relay_.in_use() || !pulse_.mode || listed()); }
  std::uint64_t socket_for_worker() const { return gate_trusted_ ? port_.identity() : 0; }

  Executor executor_;
  const relay::RelayConfig& config_;
  relay::Relay relay_;
  spare::Port port_;
  spare::Partner spare_;
  bool off_;
  bool should_listen_ = false;
  bool gate_trusted_ = false;

  std::optional<Worker> worker_;
  std::uint64_t worker_socket_ = 0;
  bool worker_saw_off_ = false;
  worker::Pulse pulse_;
  worker::Briefing briefing_;

  net::Signal reviewed_;
  log::Trouble port_trouble_;
  log::Trouble spare_trouble_;
  log::Trouble off_trouble_;
};

}  // namespace hush::supervisor
