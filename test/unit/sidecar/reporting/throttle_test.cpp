#include "sidecar/reporting/throttle.hpp"

#include <gmock/gmock.h>

namespace hush::reporting {
namespace {

using testing::ElementsAre;

constexpr std::uint64_t kMiB = 1 << 20;

// Runs the throttle second by second with default settings, and lists its writes as "second:occasion".
template <class Change>
std::vector<std::string> writes(int seconds, const Change& change, double jitter = 0) {
  Throttle throttle;
  settings::Settings settings;
  MemberReport report{.cluster = "db", .sample = {.role = "replica", .state = "running"}, .lag = Lag{}};
  std::vector<std::string> log;
  for (int second = 0; second <= seconds; ++second) {
    change(second, report, settings);
    const auto now = Instant(1h + second * 1s);
    const auto due = throttle.next(report, settings);
    if (due.at > now) continue;
    log.push_back(std::to_string(second) + ":" +
                  std::string(kOccasions.at(static_cast<std::size_t>(due.occasion))));
    throttle.published(report, settings, now, jitter);
  }
  return log;
}

auto lag_in_mib(std::map<int, double> steps) {
  return [steps = std::move(steps)](int second, MemberReport& report, settings::Settings&) {
    if (steps.contains(second)) report.lag->bytes.count = static_cast<std::uint64_t>(steps.at(second) * kMiB);
  };
}

TEST(Throttle, AHealthyReplicaUnderLoadCostsOneWritePerHeartbeat) {
  const auto busy = [](int second, MemberReport& report, settings::Settings&) {
    report.sample.replayed = Lsn{100 * kMiB * static_cast<unsigned>(second)};
    report.lag->bytes.count = kMiB * static_cast<unsigned>(second % 7);
  };
  EXPECT_THAT(writes(250, busy), ElementsAre("0:first", "120:heartbeat", "240:heartbeat"));
  EXPECT_THAT(writes(140, busy, -1), ElementsAre("0:first", "108:heartbeat"));
  EXPECT_THAT(writes(140, busy, 1), ElementsAre("0:first", "132:heartbeat"));
}

TEST(Throttle, RoleStateAndTimelineAreWrittenAtOnce) {
  const auto promotion = [](int second, MemberReport& report, settings::Settings&) {
    if (second == 1) report.sample.state = "restarting";
    if (second == 2) report.sample.role = "primary";
    if (second == 3) report.sample.timeline = 2;
  };
  EXPECT_THAT(writes(20, promotion), ElementsAre("0:first", "1:change", "2:change", "3:change"));
}

TEST(Throttle, LagIsWrittenNoMoreOftenThanTheMinimumInterval) {
  EXPECT_THAT(writes(60, lag_in_mib({{2, 20}, {12, 40}, {35, 50}, {45, 56}})),
              ElementsAre("0:first", "10:lag", "20:lag", "45:lag"));
}

TEST(Throttle, CrossingTheThresholdCountsHoweverSmallTheStep) {
  EXPECT_THAT(writes(60, lag_in_mib({{0, 15}, {20, 16}})), ElementsAre("0:first", "20:lag"));
}

TEST(Throttle, CatchingUpIsWrittenOnce) {
  EXPECT_THAT(writes(100, lag_in_mib({{0, 40}, {20, 14}, {40, 0.5}, {60, 3}, {80, 0}})),
              ElementsAre("0:first", "20:lag", "40:lag"));
}

TEST(Throttle, TheHushedStateIsWrittenUnlessItPassesFirst) {
  const auto blips = [](int second, MemberReport& report, settings::Settings&) {
    report.not_hushed = second == 3 || second >= 30
                            ? std::optional(machines::Obstacle{machines::Reason::observe})
                            : std::nullopt;
  };
  EXPECT_THAT(writes(60, blips), ElementsAre("0:first", "30:hushed"));
}

TEST(Throttle, ANewHeartbeatIsAnnounced) {
  const auto slower = [](int second, MemberReport&, settings::Settings& settings) {
    settings.heartbeat = second >= 30 ? 10min : 2min;
  };
  EXPECT_THAT(writes(700, slower), ElementsAre("0:first", "30:heartbeat", "630:heartbeat"));
}

}  // namespace
}  // namespace hush::reporting
