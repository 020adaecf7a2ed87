#include <stdexcept>

#include <gtest/gtest.h>

#include "sidecar/simulation/world.hpp"

namespace hush::simulation {
namespace {

// --gtest_random_seed=N explores other worlds.
TEST(Simulation, ThePromisesHoldWhateverBreaks) {
  Tally tally;
  const auto first = static_cast<unsigned>(GTEST_FLAG_GET(random_seed));
  for (auto seed = first; seed < first + 120; ++seed) {
    try {
      World world(seed, 1 + seed % 4, tally);
      for (int stretch = 0; stretch < 10; ++stretch) world.stretch();
    } catch (const std::logic_error& broken) {
      FAIL() << "seed " << seed << ": " << broken.what();
    }
  }
  // Or else it proved little.
  const Tally least{{"turns", 300'000},
                    {"absorbed", 10'000},
                    {"writes by Patroni", 5'000},
                    {"writes by the agent", 400},
                    {"restores", 300},
                    {"writes that changed nothing", 60},
                    {"questions to Patroni", 1'000}};
  for (const auto& [what, count] : least) EXPECT_GT(tally[what], count) << what;
}

}  // namespace
}  // namespace hush::simulation
