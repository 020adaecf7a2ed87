#pragma once

#include <functional>

#include "sidecar/machines/handover.hpp"
#include "sidecar/spare/sibling.hpp"

namespace hush::spare {

// What the supervisor and the spare have in common: a copy of the port, a relay on it, the link to the other
// container, and the hand-over machine that commands the three.
class PortHolder {
 public:
  using Handover = machines::Handover;

  // `review` is called after each piece of news, and several times a second. It should call step().
  PortHolder(const Executor& executor, const relay::RelayConfig& config, Handover::Role role,
             Handover::Memory memory, std::function<void()> review);

  // Completes `facts` with what is known here, and carries out the orders for the port and the relay.
  const Handover::Orders& step(Handover::Facts facts);
  const Handover::Orders& orders() const { return orders_; }

  void follow(const settings::ProcessSettings& settings);
  const settings::ProcessSettings& settings() const { return settings_; }

  // After SIGTERM: ends when the process may.
  Task<> leave();

  relay::Relay relay;
  Port port;
  Sibling sibling;
  Handover handover;

 private:
  const relay::RelayConfig& config_;
  Handover::Orders orders_;
  settings::ProcessSettings settings_;
};

// What the state dir says. A closed port would cut off a Patroni that has no other way to the API server, so
// the mark `off` counts only if it has one.
machines::Handover::Memory recall(const relay::RelayConfig& config);

}  // namespace hush::spare
