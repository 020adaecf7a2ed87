#include "core/timing.hpp"

#include <gtest/gtest.h>

namespace hush::core {
namespace {

constexpr Instant kCycle{1h};

Duration due(Duration stale, std::optional<Duration> last_relist = {}, std::optional<Duration> now = {}) {
  const RelistClock clock{kCycle + stale, last_relist ? std::optional(kCycle + *last_relist) : std::nullopt,
                          kCycle};
  return std::chrono::floor<Duration>(relist_due(clock, 10s, kCycle + now.value_or(stale)) - kCycle);
}

TEST(Relist, ComesJustAfterTheCycleAndGathersThePeersPositions) {
  EXPECT_EQ(due(0ms), 200ms);
}

TEST(Relist, ComesAtMostFourTimesALoop) {
  EXPECT_EQ(due(300ms, 200ms), 2700ms);
}

TEST(Relist, KeepsClearOfTheNextCycle) {
  EXPECT_EQ(due(8s), 8200ms);
  EXPECT_EQ(due(9s), 11s);
  EXPECT_EQ(due(0s, {}, 9500ms), 11s) << "one that was held up";
}

TEST(Relist, DoesNotWaitForACycleThatWritesNothing) {
  EXPECT_EQ(due(20s), 20200ms);
}

TEST(Timing, LeavesPatroniTimeToTryAgain) {
  for (const Duration retry_timeout : {3s, 10s, 60s}) {
    const Timing timing{.retry_timeout = retry_timeout};
    EXPECT_LT(timing.patience(), retry_timeout / 2);
    EXPECT_LE(timing.longest_silence(), retry_timeout / 3);
  }
}

}  // namespace
}  // namespace hush::core
