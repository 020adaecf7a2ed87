#pragma once

#include <algorithm>
#include <random>
#include <utility>

#include "base/units.hpp"

namespace hush::net {

// Pauses between attempts that double up to a limit, each up to a quarter longer at random, so that a
// fleet that failed together does not come back together.
class Backoff {
 public:
  Backoff(Duration first, Duration limit) : first_(first), limit_(limit), next_(first) {}

  Duration next() {
    const auto pause = std::exchange(next_, std::min(next_ * 2, limit_));
    return pause + Duration(std::uniform_int_distribution<Duration::rep>(0, pause.count() / 4)(random_));
  }

  void reset() { next_ = first_; }

 private:
  Duration first_;
  Duration limit_;
  Duration next_;
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace hush::net
