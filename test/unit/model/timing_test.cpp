#include "model/timing.hpp"

#include <gtest/gtest.h>

namespace hush::model {
namespace {

TEST(Timing, LeavesPatroniTimeToTryAgain) {
  for (const Duration retry_timeout : {3s, 10s, 60s}) {
    const Timing timing{.retry_timeout = retry_timeout, .known = true};
    EXPECT_LT(timing.patience(), retry_timeout / 2);
    EXPECT_LE(timing.longest_silence(), retry_timeout / 3);
  }
}

TEST(Timing, HasTheShortestLimitsUntilPatroniHasToldItsOwn) {
  EXPECT_EQ(Timing().longest_silence(), 1s);
  EXPECT_EQ(effective({}, "4.1.5").longest_silence(), 3s);
}

TEST(Timing, IsAdjustedAsPatroniAdjustsIt) {
  EXPECT_EQ(effective({.ttl = 20s}, "3.2.0"), (Timing{1s, 9s, 20s, true}));
  EXPECT_EQ(effective({.ttl = 25s}, "4.1.5"), (Timing{5s, 10s, 25s, true}));
  EXPECT_EQ(effective({2s, 1s, 5s}, "10.0"), (Timing{2s, 3s, 20s, true}));
  EXPECT_EQ(effective({10s, 60s, 30s}, ""), (Timing{1s, 14s, 30s, true}));
  EXPECT_EQ(effective({.ttl = 20s}, "3.0.2"), (Timing{10s, 10s, 20s, true}));
}

}  // namespace
}  // namespace hush::model
