#pragma once

#include <string>

#include "base/json.hpp"
#include "base/units.hpp"

namespace hush::rollout {

struct Trial {
  bool ended = false;
  // What went wrong, or "".
  std::string fault;
};

// How a trial pod is doing. Unless it `must_run`, it has passed once it has a node.
Trial judge_trial(JsonView pod, bool must_run, Clock::duration age, Duration timeout);

}  // namespace hush::rollout
