#pragma once

#include <optional>
#include <string>

#include "base/log.hpp"
#include "base/units.hpp"

namespace hush::gate {

// Warns of requests that the gate had to drop, so that a demotion can be explained afterwards. An outage
// drops many, so it speaks at most once in ten seconds.
class DropLog {
 public:
  void note(const std::string& what) {
    if (last_ && Clock::now() - *last_ < 10s) {
      ++unsaid_;
      return;
    }
    log::warn("dropped {}{}", what,
              unsaid_ > 0 ? fmt::format(" (and {} more since the last warning)", unsaid_) : "");
    last_ = Clock::now();
    unsaid_ = 0;
  }

 private:
  std::optional<Instant> last_;
  std::uint64_t unsaid_ = 0;
};

}  // namespace hush::gate
