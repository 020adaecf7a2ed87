#include <cstdlib>
#include <stdexcept>

#include <gtest/gtest.h>

#include "sidecar/simulation/world.hpp"

namespace hush::simulation {
namespace {

// --gtest_random_seed=N explores other worlds, and HUSH_SEEDS=N more of them.
TEST(Simulation, ThePromisesHoldWhateverBreaks) {
  Tally tally;
  const auto first = static_cast<unsigned>(GTEST_FLAG_GET(random_seed));
  const char* wanted = std::getenv("HUSH_SEEDS");  // NOLINT(concurrency-mt-unsafe): there is one thread
  const auto seeds = wanted == nullptr ? 240U : static_cast<unsigned>(std::stoul(wanted));
  for (auto seed = first; seed < first + seeds; ++seed) {
    try {
      World world(seed, 1 + seed % 4, tally);
      for (int stretch = 0; stretch < 10; ++stretch) world.stretch();
    } catch (const std::logic_error& broken) {
      ADD_FAILURE() << "seed " << seed << ": " << broken.what();
    }
  }
  // Or else it proved little.
  const Tally least{{"turns", 300'000},
                    {"absorbed", 10'000},
                    {"writes by Patroni", 5'000},
                    {"writes by the agent", 400},
                    {"restores", 300},
                    {"hand-overs", 300},
                    {"steps aside", 50},
                    {"pauses", 30},
                    {"workers replaced", 100},
                    {"patches passed without positions", 500},
                    {"stretches that need no write by the agent", 100},
                    {"ports closed", 30},
                    {"positions read outside", 5'000},
                    {"bare annotations read outside", 10'000},
                    {"writes that changed nothing", 60},
                    {"questions to Patroni", 1'000}};
  for (const auto& [what, count] : least) EXPECT_GT(tally[what], count) << what;
}

}  // namespace
}  // namespace hush::simulation
