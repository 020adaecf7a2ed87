#include "tools/rollout/drive.hpp"
#include "tools/rollout/summary.hpp"

namespace hush::rollout {
namespace {

TEST(Sequencer, GoesInWithOneSwitchover) {
  Drive drive("", "a:1", 2);
  EXPECT_EQ(drive.act().step.member, "db-1");
  drive.member(1).pod.reset();
  EXPECT_EQ(drive.next().text, "db-1: the pod does not exist");
  drive.recreate(1, "a:1");
  EXPECT_EQ(drive.act().candidate, "db-1");
  drive.promote(1);
  EXPECT_EQ(describe(drive.act().step), "replace db-0 (it has no agent)");
  drive.recreate(0, "a:1");
  EXPECT_EQ(drive.next().kind, Kind::finish);
}

TEST(Sequencer, ActsOnlyAfterAQuietLoopAndATrial) {
  Drive drive("a:1", "a:2");
  EXPECT_EQ(drive.decide().kind, Kind::wait);
  EXPECT_EQ(drive.decide().kind, Kind::wait);
  drive.renew_lock();
  drive.pod(2).agent->id = "restarted";
  EXPECT_EQ(drive.decide().kind, Kind::wait);
  drive.renew_lock();
  EXPECT_EQ(drive.decide().kind, Kind::try_node);
}

TEST(Sequencer, LeavesALeaderThatHangsAlone) {
  Drive drive("", "a:1");
  drive.cluster.abandoned = true;
  EXPECT_EQ(drive.decide().kind, Kind::wait);
  drive.now += 11min;
  EXPECT_EQ(drive.decide().kind, Kind::leave_alone);
}

TEST(Sequencer, StopsAtAReplicaThatDoesNotComeBack) {
  Drive drive("", "a:1");
  drive.act();
  drive.recreate(1, "a:1");
  drive.status(1).state = "start failed";
  EXPECT_EQ(drive.next().kind, Kind::wait);
  drive.now += 11min;
  EXPECT_EQ(drive.next().kind, Kind::fail);
}

TEST(Sequencer, NamesTheRefusalThatUsedUpItsTime) {
  Drive drive("", "a:1");
  drive.sequencer.acting(drive.next(), drive.cluster);
  drive.sequencer.refused("a disruption budget");
  drive.now += 11min;
  EXPECT_EQ(drive.decide().text, "after 10m, a disruption budget");
}

TEST(Sequencer, CountsARequestThatGotNoAnswer) {
  Drive drive("", "a:1");
  drive.sequencer.acting(drive.next(), drive.cluster);
  EXPECT_FALSE(drive.sequencer.confirm(drive.cluster, drive.now));
  drive.member(1).pod.reset();
  Drive unconfirmed = drive;
  EXPECT_EQ(drive.sequencer.confirm(drive.cluster, drive.now)->step.member, "db-1");
  for (Drive* each : {&drive, &unconfirmed}) {
    each->now += 11min;
    EXPECT_EQ(each->decide().kind, Kind::fail);
  }
}

TEST(Sequencer, NeverRepeatsAnUpgradeThatAdmissionUndoes) {
  Drive drive("a:1", "a:2");
  drive.act();
  EXPECT_EQ(drive.next().text, "patroni-hush-spare in db-1 did not keep the image a:2");
}

TEST(Sequencer, NeverReplacesAMemberTwice) {
  Drive drive("", "a:1");
  drive.act();
  drive.recreate(1, "");
  const Move move = drive.next();
  EXPECT_EQ(move.kind, Kind::fail);
  EXPECT_THAT(move.text, HasSubstr("the next step would be to replace db-1 (it has no agent)"));
}

TEST(Sequencer, ChecksTheWebhookBeforeEachStep) {
  Drive drive("", "a:1");
  drive.act();
  drive.recreate(1, "a:1");
  drive.next_pod(2) = manifest_with("");
  EXPECT_THAT(drive.next().text, HasSubstr("the webhook does not answer"));
  drive.next_pod(2) = manifest_with("a:other");
  EXPECT_THAT(drive.next().text, HasSubstr("changed after the plan was made"));
}

TEST(Sequencer, DoesNotTurnAnUpgradeIntoAReplacement) {
  Drive drive("a:1", "a:2");
  drive.member(1).report = report("bypassed");
  EXPECT_EQ(drive.act().step.action, Action::upgrade);
}

TEST(Sequencer, RestartsNoAgentWhoseSpareIsDown) {
  Drive drive("a:1", "a:2");
  drive.pod(1).spare->image = "a:2";
  drive.member(1).report = report("");
  drive.member(1).report->spare = "down";
  EXPECT_EQ(drive.next().text, "the spare in db-1 does not answer its agent");
  drive.member(1).report->spare = "up";
  EXPECT_EQ(drive.act().step.container, "patroni-hush");
}

TEST(Sequencer, PutsTheOldImageBack) {
  Drive drive("a:1", "a:2");
  drive.act();
  drive.pod(1).spare->image = "a:2";
  drive.decide();
  *drive.cluster.lock->renewed += 1s;
  EXPECT_EQ(drive.decide().kind, Kind::wait);
  drive.make_stuck(1, kSpare);
  const Move move = drive.next();
  EXPECT_EQ(move.kind, Kind::undo);
  EXPECT_EQ(describe(move.step), "upgrade patroni-hush-spare in db-1 to a:1");
}

TEST(Sequencer, GivesUpOnASwitchoverThatIsRefusedOrNeverHappens) {
  Drive refused("", "a:1", 2);
  refused.recreate(1, "a:1");
  Drive ignored = refused;
  for (int i = 0; i < 3; ++i) refused.act();
  EXPECT_THAT(refused.next().text, HasSubstr("Patroni did not switch over"));

  ignored.cluster.switchover = {.leader = "db-0", .candidate = ignored.act().candidate};
  EXPECT_EQ(ignored.next().kind, Kind::wait);
  ignored.now += 11min;
  EXPECT_EQ(ignored.next().kind, Kind::withdraw);
}

TEST(Summary, ShowsThePlanAndFailsForASkippedCluster) {
  const Scene fresh("", "a:1", 2);
  Summary summary{.clusters = {make_entry(fresh.cluster.identity, fresh.plan()),
                               make_entry(fresh.cluster.identity, Scene("a:1", "a:1").plan())}};
  EXPECT_EQ(
      plan_text(summary, {}),
      "ns/db\n  replace db-1 (it has no agent)\n  switch over from db-0\n  replace db-0 (it has no agent)\n\n"
      "2 clusters: 1 up to date, 1 to change.\n2 pods to replace, 1 switchover, 0 containers to upgrade in "
      "place, new settings for 0 pods.\nA switchover ends all sessions, and empties unlogged tables.\n");
  summary.clusters.push_back({.state = State::not_started});
  EXPECT_EQ(exit_code(summary), 0);
  summary.clusters.push_back(
      make_entry(fresh.cluster.identity, {.obstacle = Obstacle{Obstacle::Kind::unhealthy, "red \x1b[31m"}}));
  EXPECT_EQ(exit_code(summary), 1);
  EXPECT_THAT(outcome_text(summary, {}), HasSubstr("ns/db: red \\x1b[31m"));
  EXPECT_EQ(to_json(summary).at_pointer("/clusters/3/result"), "skipped");
}

}  // namespace
}  // namespace hush::rollout
