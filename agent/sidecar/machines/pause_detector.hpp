#pragma once

#include "sidecar/machines/turn.hpp"

namespace hush::machines {

// Tells from another process's heartbeats whether it stands still.
class PauseDetector {
 public:
  enum class State {
    alive,
    overdue,
    silent,  // others should take its new connections
    paused,  // it has not woken itself either, so its open connections are to be cut
  };

  void heard(Instant now, Duration next_within);
  // A container is alive until `worker_alive_until`, even if its supervisor says nothing.
  State check(Turn& turn, Instant worker_alive_until = {});

 private:
  State state_ = State::alive;
  Instant next_step_ = Instant::max();
};

}  // namespace hush::machines
