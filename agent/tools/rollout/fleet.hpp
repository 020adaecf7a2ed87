#pragma once

#include "tools/rollout/runner.hpp"

namespace hush::rollout {

// How much of the fleet one run takes on, and how fast.
struct Pace {
  std::size_t parallel = 1;
  std::size_t max_clusters = SIZE_MAX;
  // From the end of one cluster to the start of the next.
  Duration pause{};
  // Whether to start further clusters after one has failed.
  bool keep_going = false;
};

// The groups of one Citus cluster do, and so do clusters that draw on one quota.
bool must_take_turns(const Entry& one, const Entry& other);

// Plans for every cluster in the session's scope, or for those with the scope `only`. It changes nothing.
Task<Summary> survey(Context& context, Pace pace, std::string only);

// Carries out the plans. After an interrupt it starts no more clusters.
Task<> carry_out(Context& context, Summary& summary, Pace pace, std::string only);

}  // namespace hush::rollout
