#pragma once

#include <functional>

#include "sidecar/spare/port_holder.hpp"

namespace hush::supervisor {

// The supervisor's side of the hand-over: gives the machine the news of the worker and the spare, and tells
// both what it has decided.
class PortKeeper {
 public:
  struct Worker {
    std::function<void(const machines::PortReport&)> report;
    // The worker is to be replaced, and can be ended now.
    std::function<void()> replace;
  };

  PortKeeper(const Executor& executor, const relay::RelayConfig& config);

  // Fails if the port cannot be had, and there is no spare that might pass it.
  Result<> open();
  // Waits a moment for a spare to pass the port.
  Task<> wait_for_port();

  // Returns the socket for the new worker, if it is to have one.
  os::Descriptor worker_starts(Worker worker);
  void worker_ended();
  void on_heartbeat(const machines::WorkerHeartbeat& heartbeat);
  void on_accept(const os::Descriptor& connection) { holder_.sibling.share(connection); }
  void set_ca_installed(bool installed);

  // After SIGTERM: ends when the process may.
  Task<> leave() { return holder_.leave(); }
  bool stopping() const { return holder_.sibling.stopping(); }

  const machines::PortReport& report() const { return report_; }
  // As the last worker knew it.
  const model::Timing& timing() const { return facts_.worker.timing; }
  std::optional<settings::Mode> patroni_mode() const { return facts_.worker.patroni_mode; }

 private:
  Task<> keep_meeting_spare();
  bool spare_has_run() const;
  void note_spare();
  void review();

  Executor executor_;
  const relay::RelayConfig& config_;
  machines::Handover::Memory remembered_;
  spare::PortHolder holder_;
  machines::Handover::Facts facts_;
  std::optional<Worker> worker_;
  machines::PortReport report_;

  net::Signal reviewed_;
  log::Trouble port_trouble_;
  log::Trouble spare_trouble_;
  log::Trouble off_trouble_;
};

}  // namespace hush::supervisor
