#include <gtest/gtest.h>

#include "sidecar/simulation/world.hpp"

namespace hush::simulation {
namespace {

TEST(Simulation, ThePromisesHoldForAMillionSteps) {
  Tally tally;
  for (unsigned seed = 1; seed <= 500; ++seed) {
    try {
      World world(seed, 1 + seed % 5, tally);
      for (int stretch = 0; stretch < 10; ++stretch) {
        for (int step = 0; step < 200; ++step) world.step();
        world.settle();
        world.expect_quiet();
      }
    } catch (const std::logic_error& broken) {
      FAIL() << "seed " << seed << ": " << broken.what();
    }
  }
  EXPECT_EQ(tally.steps, 1'000'000);
  // Or else it proved little.
  EXPECT_GT(tally.absorbed, 20'000);
  EXPECT_GT(tally.passed, 10'000);
  EXPECT_GT(tally.writes_that_changed_nothing, 500);
}

}  // namespace
}  // namespace hush::simulation
