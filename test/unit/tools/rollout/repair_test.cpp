#include "tools/rollout/drive.hpp"

namespace hush::rollout {
namespace {

void make_ordered(Scene& scene) {
  for (Member& member : scene.cluster.members)
    put(member.stateful_set, "/spec/podManagementPolicy", "OrderedReady");
}

// As in a new pod whose Patroni cannot reach the API server.
void make_silent(Scene& scene) {
  for (Member& member : scene.cluster.members) member.status = nullptr;
}

TEST(Repair, GivesAStuckContainerTheNewImageFirst) {
  Scene upgrade("a:bad", "a:2");
  upgrade.make_stuck(0, 1);
  upgrade.make_stuck(2, 1);
  EXPECT_EQ(upgrade.steps().front(), "upgrade patroni-hush in db-2 to a:2");
}

TEST(Repair, CallsNoClusterUpToDateThatWeKeepDown) {
  Scene scene("a:1", "a:1");
  scene.make_stuck(0, 1);
  scene.note_in_lock("leader", "");
  EXPECT_THAT(scene.plan().obstacle, HasSubstr("db-0 cannot start patroni-hush"));
}

TEST(Repair, SwitchesOverFirstFromABrokenLeader) {
  Drive drive("a:1", "", 2);
  drive.make_stuck(0, 1);
  EXPECT_THAT(drive.steps(), ElementsAre("switch over from db-0", StartsWith("replace db-0"),
                                         "switch over from db-1", StartsWith("replace db-1")));
  drive.begin();
  EXPECT_EQ(drive.look().text, "the leader has yet to renew its lock");
  drive.note_in_lock("renewTime", "later");
  EXPECT_EQ(drive.look().kind, Kind::act);
  EXPECT_EQ(drive.act().candidate, "db-1");
  drive.promote(1);
  EXPECT_EQ(describe(drive.act().step), "replace db-0 (it has the agent)");
  drive.recreate(0, "");
  EXPECT_EQ(drive.act().candidate, "db-0");
  drive.promote(0);
  EXPECT_EQ(drive.act().step.member, "db-1");
  drive.recreate(1, "");
  EXPECT_EQ(drive.next().kind, Kind::finish);
}

TEST(Repair, SwitchesOverEvenIfAnotherReplicaIsSickButReplacesNothing) {
  Scene scene("a:1", "");
  scene.make_stuck(0, 1);
  put(scene.member(1).status, "/state", "stopped");
  EXPECT_EQ(scene.steps().front(), "switch over from db-0");
  scene.note_in_lock("leader", "db-2");
  put(scene.member(0).status, "/role", "replica");
  put(scene.member(2).status, "/role", "primary");
  EXPECT_THAT(scene.plan().obstacle, HasSubstr("db-1 has PostgreSQL in the state"));
}

TEST(Repair, ReplacesBrokenMembersOneAtATime) {
  Drive drive("a:1", "");
  for (const std::size_t number : {0U, 1U, 2U}) drive.make_stuck(number, 1);
  Scene ordered = drive;
  drive.begin();
  EXPECT_EQ(describe(drive.act().step), "replace db-1 (it has the agent)");
  drive.member(1).pod = nullptr;
  EXPECT_EQ(drive.next().kind, Kind::wait);
  drive.recreate(1, "");
  EXPECT_EQ(drive.act().candidate, "db-1");

  // This StatefulSet would not make db-1 again while db-0 is unready.
  make_ordered(ordered);
  EXPECT_EQ(ordered.steps().front(), "switch over from db-0");
}

TEST(Repair, DoesNotWaitForAPodThatTheBrokenOneHoldsBack) {
  Scene scene("a:1", "");
  scene.make_stuck(1, 1);
  scene.member(2).pod = nullptr;
  EXPECT_EQ(scene.plan().waits_for, "db-2 has no pod");
  make_ordered(scene);
  put(scene.member(0).stateful_set, "/status/updateRevision", "r2");
  EXPECT_TRUE(scene.plan().steps.at(0).repair);
}

TEST(Repair, FreesEveryMemberOfAClusterThatIsDownTheLastLeaderFirst) {
  Drive drive("a:1", "");
  make_silent(drive);
  drive.begin();
  for (const std::size_t number : {0U, 1U, 2U}) {
    const Move move = drive.look();
    ASSERT_EQ(move.kind, Kind::act) << move.text;
    EXPECT_EQ(move.step.member, drive.member(number).name);
    drive.course.acting(move, drive.cluster);
    drive.course.acted(drive.now);
    put(drive.member(number).pod, "/metadata/deletionTimestamp", kJustNow);
  }
  EXPECT_EQ(drive.look().kind, Kind::wait);
}

TEST(Repair, TakesNoRunningDatabaseForDown) {
  Scene elsewhere("a:1", "");
  make_silent(elsewhere);
  elsewhere.cluster.identity.store.clear();
  EXPECT_THAT(elsewhere.plan().obstacle, HasSubstr("replace the pods by hand"));
  for (Member& member : elsewhere.cluster.members) member.refuses_connections = true;
  EXPECT_EQ(elsewhere.steps().size(), 3);
  elsewhere.member(1).report = report("other_store");
  EXPECT_THAT(elsewhere.steps(), IsEmpty());
}

TEST(Repair, KeepsTheOnlyCopyOfTheData) {
  Scene scene("a:1", "", 2);
  scene.cluster.abandoned = true;
  EXPECT_THAT(scene.plan().obstacle, HasSubstr("there is no leader; --allow-downtime"));
  for (Member& member : scene.cluster.members) member.refuses_connections = true;
  EXPECT_THAT(scene.steps(), ElementsAre(StartsWith("replace db-0"), StartsWith("replace db-1")));
  scene.put_data_on(0, R"("emptyDir": {})");
  EXPECT_THAT(scene.plan().obstacle, StartsWith("db-0 would lose its data"));
}

}  // namespace
}  // namespace hush::rollout
