#include "sidecar/rules/timing.hpp"

#include <gtest/gtest.h>

namespace hush::rules {
namespace {

constexpr Instant kCycle{1h};

// Times count from the end of Patroni's last cycle, with a loop_wait of 10 s.
class Relist : public testing::Test {
 protected:
  Relist() { schedule.note_cycle(kCycle); }

  Duration due(Duration stale, bool complete = false, std::optional<Duration> now = {}) const {
    return std::chrono::floor<Duration>(
        schedule.due(kCycle + stale, complete, 10s, kCycle + now.value_or(stale)) - kCycle);
  }

  RelistSchedule schedule;
};

TEST_F(Relist, WaitsAMomentForThePositionsThatAreMissing) {
  EXPECT_EQ(due(0ms), 200ms);
  EXPECT_EQ(due(0ms, true, 30ms), 30ms);
}

TEST_F(Relist, MayComeTwiceInARowAndThenFourTimesALoop) {
  std::vector<Duration> times{0ms};
  for (int i = 0; i < 4; ++i) {
    schedule.note_relist(kCycle + times.back(), 10s);
    times.push_back(due(times.back(), true));
  }
  EXPECT_EQ(times, (std::vector<Duration>{0ms, 0ms, 2500ms, 5s, 7500ms}));
}

TEST_F(Relist, IsNotHeldUpForLongByManyThatCouldNotWait) {
  for (int i = 0; i < 100; ++i) schedule.note_relist(kCycle, 10s);
  EXPECT_EQ(due(0ms), 2500ms);
}

TEST_F(Relist, KeepsClearOfTheNextCycle) {
  EXPECT_EQ(due(8s), 8200ms);
  EXPECT_EQ(due(9s), 11s);
  EXPECT_EQ(due(0s, true, 9500ms), 11s) << "one that was held up";
}

TEST_F(Relist, DoesNotWaitForACycleThatWritesNothing) {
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
}  // namespace hush::rules
