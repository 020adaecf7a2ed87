#pragma once

#include "base/units.hpp"

namespace hush::machines {

// Tells a worker's bad luck from a cause that lasts. Each new worker costs the API server lists and Patroni
// its connections, so for such a cause the supervisor rather relays.
class Restarts {
 public:
  enum class Ending {
    killed,  // from outside
    hung,
    crashed,
    out_of_memory,
  };

  static constexpr Duration kRest = 5min;

  // Returns true if the next worker is to wait for kRest.
  bool must_rest(Ending ending, Duration lifetime) {
    if (lifetime >= kRest) crashes_ = overruns_ = 0;
    if (ending == Ending::out_of_memory) return ++overruns_ >= kOverrunsInARow;
    // A worker that hangs later has most likely been paused.
    const bool own_fault = ending == Ending::crashed || (ending == Ending::hung && lifetime < kStartIsOver);
    crashes_ = own_fault ? crashes_ + 1 : 0;
    return crashes_ >= kCrashesInARow;
  }

 private:
  static constexpr Duration kStartIsOver = 10s;
  static constexpr unsigned kCrashesInARow = 5;
  static constexpr unsigned kOverrunsInARow = 2;

  unsigned crashes_ = 0;
  unsigned overruns_ = 0;
};

}  // namespace hush::machines
