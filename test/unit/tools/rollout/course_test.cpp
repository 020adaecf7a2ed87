#include "tools/rollout/course.hpp"

#include "tools/rollout/drive.hpp"
#include "tools/rollout/manifests.hpp"
#include "tools/rollout/summary.hpp"

namespace hush::rollout {
namespace {

TEST(Course, GoesInWithOneSwitchover) {
  Drive drive("", "a:1", 2);
  EXPECT_EQ(drive.act().step.member, "db-1");
  drive.member(1).pod = nullptr;
  EXPECT_EQ(drive.next().text, "db-1 has no pod");
  drive.recreate(1, "a:1");
  EXPECT_EQ(drive.act().candidate, "db-1");
  drive.promote(1);
  EXPECT_EQ(describe(drive.act().step), "replace db-0 (it has no agent)");
  drive.recreate(0, "a:1");
  EXPECT_EQ(drive.next().kind, Kind::finish);
}

TEST(Course, ActsOnlyAfterAQuietLoopAndATrial) {
  Drive drive("a:1", "a:2");
  EXPECT_EQ(drive.look().kind, Kind::wait);
  EXPECT_EQ(drive.look().kind, Kind::wait);
  drive.note_in_lock("renewTime", "later");
  put(drive.member(2).pod, "/status/initContainerStatuses/1/containerID", "restarted");
  EXPECT_EQ(drive.look().kind, Kind::wait);
  drive.note_in_lock("renewTime", "later still");
  EXPECT_EQ(drive.look().kind, Kind::try_node);
}

TEST(Course, LeavesALeaderThatHangsAlone) {
  Drive drive("", "a:1");
  drive.cluster.abandoned = true;
  EXPECT_EQ(drive.look().kind, Kind::wait);
  drive.now += 11min;
  EXPECT_EQ(drive.look().kind, Kind::leave_alone);
}

TEST(Course, StopsAtAReplicaThatDoesNotComeBack) {
  Drive drive("", "a:1");
  drive.act();
  drive.recreate(1, "a:1");
  put(drive.member(1).status, "/state", "start failed");
  EXPECT_EQ(drive.next().kind, Kind::wait);
  drive.now += 11min;
  EXPECT_EQ(drive.next().kind, Kind::fail);
}

TEST(Course, NamesTheRefusalThatUsedUpItsTime) {
  Drive drive("", "a:1");
  drive.course.acting(drive.next(), drive.cluster);
  drive.course.refused("a disruption budget");
  drive.now += 11min;
  EXPECT_EQ(drive.look().text, "after 10m, a disruption budget");
}

TEST(Course, CountsARequestThatGotNoAnswer) {
  Drive drive("", "a:1");
  drive.course.acting(drive.next(), drive.cluster);
  EXPECT_FALSE(drive.course.confirm(drive.cluster, drive.now));
  drive.member(1).pod = nullptr;
  Drive unconfirmed = drive;
  EXPECT_EQ(drive.course.confirm(drive.cluster, drive.now)->step.member, "db-1");
  for (Drive* each : {&drive, &unconfirmed}) {
    each->now += 11min;
    EXPECT_EQ(each->look().kind, Kind::fail);
  }
}

TEST(Course, NeverRepeatsAnUpgradeThatAdmissionUndoes) {
  Drive drive("a:1", "a:2");
  drive.act();
  EXPECT_EQ(drive.next().text, "patroni-hush-spare in db-1 did not keep the image a:2");
}

TEST(Course, NeverReplacesAMemberTwice) {
  Drive drive("", "a:1");
  drive.act();
  drive.recreate(1, "");
  const Move move = drive.next();
  EXPECT_EQ(move.kind, Kind::fail);
  EXPECT_THAT(move.text, HasSubstr("not in the plan: replace db-1 (it has no agent)"));
}

TEST(Course, ChecksTheWebhookBeforeEachStep) {
  Drive drive("", "a:1");
  drive.act();
  drive.recreate(1, "a:1");
  drive.admissions["db-2"].pod = pod_with("");
  EXPECT_THAT(drive.next().text, HasSubstr("the webhook does not answer"));
  drive.admissions["db-2"].pod = pod_with("a:other");
  EXPECT_THAT(drive.next().text, HasSubstr("not in the plan"));
}

TEST(Course, DoesNotTurnAnUpgradeIntoAReplacement) {
  Drive drive("a:1", "a:2");
  drive.member(1).report = status::Member{.readable = true, .reason = "bypassed", .reported_at = kNoon};
  EXPECT_EQ(drive.act().step.action, Action::upgrade);
}

TEST(Course, RestartsNoAgentWhoseSpareIsDown) {
  Drive drive("a:1", "a:2");
  put(drive.member(1).pod, "/spec/initContainers/0/image", "a:2");
  drive.member(1).report = status::Member{.readable = true, .reported_at = kNoon, .spare = "down"};
  EXPECT_EQ(drive.next().text, "the spare in db-1 does not answer its agent");
  drive.member(1).report->spare = "up";
  EXPECT_EQ(drive.act().step.container, "patroni-hush");
}

TEST(Course, PutsTheOldImageBack) {
  Drive drive("a:1", "a:2");
  drive.act();
  put(drive.member(1).pod, "/spec/initContainers/0/image", "a:2");
  drive.make_stuck(1, 0);
  const Move move = drive.next();
  EXPECT_EQ(move.kind, Kind::undo);
  EXPECT_EQ(describe(move.step), "upgrade patroni-hush-spare in db-1 to a:1");
}

TEST(Course, GivesUpOnASwitchoverThatIsRefusedOrNeverHappens) {
  Drive refused("", "a:1", 2);
  refused.recreate(1, "a:1");
  Drive ignored = refused;
  for (int i = 0; i < 3; ++i) refused.act();
  EXPECT_THAT(refused.next().text, HasSubstr("Patroni did not switch over"));

  ignored.cluster.failover = switchover_request(ignored.cluster, ignored.act().candidate);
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
      "place.\nWarning: a switchover loses the logical replication slots that are not listed under `slots` "
      "in\n         Patroni's configuration.\n");
  summary.clusters.push_back({.state = State::not_started});
  EXPECT_EQ(exit_code(summary), 0);
  summary.clusters.push_back(make_entry(fresh.cluster.identity, {.obstacle = "red \x1b[31m"}));
  EXPECT_EQ(exit_code(summary), 1);
  EXPECT_THAT(outcome_text(summary, {}), HasSubstr("ns/db: red \\x1b[31m"));
  EXPECT_EQ(to_json(summary).at_pointer("/clusters/3/result"), "skipped");
}

}  // namespace
}  // namespace hush::rollout
