#include "sidecar/reporting/lag.hpp"

#include <gtest/gtest.h>

#include "support/pods.hpp"

namespace hush::reporting {
namespace {

using test::pod;
using test::status_at;

constexpr Instant kStart{1h};

Sample replica(std::uint64_t received, std::uint64_t replayed) {
  return {.role = "replica", .state = "running", .received = Lsn{received}, .replayed = Lsn{replayed}};
}

TEST(Lag, AReplicaThatIsPastTheLeadersLastReportHasNone) {
  EXPECT_EQ(LagMeter().measure(replica(900, 900), Lsn{100}, kStart), Lag{});
}

TEST(Lag, ShowsWhetherReplayOrTheReceiverHasStopped) {
  EXPECT_EQ(LagMeter().measure(replica(900, 100), std::nullopt, kStart)->bytes, Bytes{800});
  EXPECT_EQ(LagMeter().measure(replica(100, 100), Lsn{900}, kStart)->bytes, Bytes{800});
}

TEST(Lag, IsNotCalledZeroWithoutTheLeadersPosition) {
  auto sample = replica(900, 900);
  EXPECT_EQ(LagMeter().measure(sample, std::nullopt, kStart), std::nullopt);
  sample.role = "standby_leader";
  EXPECT_EQ(LagMeter().measure(sample, std::nullopt, kStart), Lag{});
}

TEST(Lag, IsZeroOnAPrimaryAndUnknownWithNothingToCompare) {
  EXPECT_EQ(LagMeter().measure({.current = Lsn{1}}, Lsn{900}, kStart), Lag{});
  EXPECT_EQ(LagMeter().measure({.replayed = Lsn{1}}, std::nullopt, kStart), std::nullopt);
  EXPECT_EQ(LagMeter().measure({}, Lsn{900}, kStart), std::nullopt);
}

TEST(Lag, InTimeCountsFromTheOldestWalThatIsNotReplayed) {
  LagMeter meter;
  meter.measure(replica(100, 100), Lsn{100}, kStart);
  EXPECT_EQ(meter.measure(replica(100, 100), Lsn{200}, kStart + 1h)->time, 0s) << "the idle hour is no lag";
  EXPECT_EQ(meter.measure(replica(100, 100), Lsn{300}, kStart + 1h + 10s)->time, 10s);
  EXPECT_EQ(meter.measure(replica(200, 200), Lsn{400}, kStart + 1h + 25s)->time, 15s);
  EXPECT_EQ(meter.measure(replica(400, 400), Lsn{400}, kStart + 1h + 30s), Lag{});
}

TEST(Lag, KeepsGrowingOnAReplicaThatIsStuckForDays) {
  LagMeter meter;
  std::optional<Lag> lag;
  for (std::uint64_t minute = 0; minute <= 4320; ++minute)
    lag = meter.measure(replica(0, 0), Lsn{minute + 1}, kStart + minute * 1min);
  EXPECT_EQ(lag->time, 72h);
}

TEST(Lag, IsMeasuredAgainstTheNewestLeaderOfTheSameGroup) {
  machines::Members members;
  members.replace(
      {pod({.name = "deposed", .status = status_at(900, "master", 1)}),
       pod({.name = "leader", .status = status_at(500, "primary", 2)}),
       pod({.name = "own", .status = status_at(100)}),
       pod({.name = "worker", .status = status_at(7000, "primary", 9), .labels = R"("citus-group":"1")"})},
      {1}, false);
  EXPECT_EQ(leader_position(members, *members.find("own")), Lsn{500});
  members.lay(*members.find("leader"), status_at(600, "primary", 2));
  EXPECT_EQ(leader_position(members, *members.find("own")), Lsn{600});
  EXPECT_EQ(leader_position(members, *members.find("leader")), std::nullopt);
}

std::optional<Lag> from_status(StatusLag& meter, std::uint64_t own, std::uint64_t leader, Duration at) {
  return meter.measure(model::Status{.xlog_location = Lsn{own}, .role = "replica", .state = "running"},
                       Lsn{leader}, 10s, kStart + at);
}

TEST(StatusLag, InventsNoneForAPositionThatIsALoopOld) {
  StatusLag meter;
  EXPECT_EQ(from_status(meter, 100, 200, 0s), std::nullopt);
  EXPECT_EQ(from_status(meter, 200, 300, 10s), Lag{});
  EXPECT_EQ(from_status(meter, 250, 400, 20s)->bytes, Bytes{50});
}

TEST(StatusLag, IsZeroWhileIdleAndUnknownOnceThePositionStandsStillBehind) {
  StatusLag meter;
  EXPECT_EQ(from_status(meter, 100, 100, 0s), Lag{});
  EXPECT_EQ(from_status(meter, 100, 100, 1h), Lag{});
  EXPECT_EQ(from_status(meter, 100, 900, 1h + 10s), Lag{});
  EXPECT_EQ(from_status(meter, 100, 900, 1h + 21s), std::nullopt);
}

TEST(StatusLag, NeedsARunningReplicaAndALeader) {
  model::Status status{
      .xlog_location = Lsn{900}, .replay_lsn = Lsn{100}, .role = "replica", .state = "running"};
  EXPECT_EQ(StatusLag().measure(status, Lsn{100}, 10s, kStart), Lag{});
  EXPECT_EQ(StatusLag().measure(status, Lsn{900}, 10s, kStart), std::nullopt);
  EXPECT_EQ(StatusLag().measure(status, std::nullopt, 10s, kStart), std::nullopt);
  status.state = "stopping";
  EXPECT_EQ(StatusLag().measure(status, Lsn{100}, 10s, kStart), std::nullopt);
}

TEST(Sample, EitherSourceAloneIsEnough) {
  const auto status = model::parse_status(status_at(1, "standby_leader", 4));
  const Sample from_patroni{
      .role = "standby_leader", .state = "running", .timeline = 4, .received = Lsn{9}, .replayed = Lsn{8}};
  EXPECT_EQ(combine(from_patroni, std::nullopt, std::nullopt), from_patroni);
  EXPECT_EQ(combine(std::nullopt, replica(9, 8), status), from_patroni);
  EXPECT_EQ(combine(std::nullopt, std::nullopt, status), Sample{.role = "standby_leader"});
}

TEST(Sample, PositionsComeFromPostgresUnlessItDisagreesOnTheRole) {
  EXPECT_EQ(combine(replica(1, 1), replica(3, 2), std::nullopt), replica(3, 2));
  EXPECT_EQ(combine(replica(1, 1), Sample{.role = "primary", .current = Lsn{5}}, std::nullopt),
            replica(1, 1));
}

}  // namespace
}  // namespace hush::reporting
