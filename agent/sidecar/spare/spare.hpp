#pragma once

#include "sidecar/spare/port_holder.hpp"

namespace hush::spare {

// Holds the gate's socket beside the agent, and relays while the agent is dead or silent.
class Spare {
 public:
  // `meeting` listens at the meeting place.
  Spare(const Executor& executor, const relay::RelayConfig& config, net::Channel meeting);

  // After SIGTERM: ends when the process may.
  Task<> leave() { return holder_.leave(); }

  Duration longest_silence() const { return silence_; }

 private:
  Task<> meet_agents(net::Channel meeting);
  void review();

  const relay::RelayConfig& config_;
  PortHolder holder_;
  Duration silence_ = SiblingHeartbeat().silence;
  bool agent_seen_ = false;
  log::Trouble standing_in_;
};

// The whole process. It returns when it is told to stop, or, unless the configuration says to fail open, when
// it cannot start.
Result<> run(const relay::RelayConfig& config);

}  // namespace hush::spare
