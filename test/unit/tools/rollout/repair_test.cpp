#include "tools/rollout/drive.hpp"

namespace hush::rollout {
namespace {

void make_ordered(Scene& scene) {
  for (Member& member : scene.cluster.members) member.set->ordered = true;
}

// As in a new pod whose Patroni cannot reach the API server.
void make_silent(Scene& scene) {
  for (Member& member : scene.cluster.members) member.noted.reset();
  scene.forbid_exec();
}

void find_no_server(Scene& scene) {
  for (auto& [name, details] : scene.cluster.details) details.server = {.state = ServerState::absent};
}

TEST(Repair, GivesAStuckContainerTheNewImageFirst) {
  Scene upgrade("a:bad", "a:2");
  upgrade.make_stuck(0);
  upgrade.make_stuck(2);
  EXPECT_EQ(upgrade.steps().front(), "upgrade patroni-hush in db-2 to a:2");
}

TEST(Repair, CallsNoClusterUpToDateThatWeKeepDown) {
  Scene scene("a:1", "a:1");
  scene.make_stuck(0);
  scene.cluster.lock->holder = "";
  EXPECT_THAT(scene.obstacle(), HasSubstr("db-0 cannot start patroni-hush"));
}

TEST(Repair, SwitchesOverFirstFromABrokenLeader) {
  Drive drive("a:1", "", 2);
  drive.make_stuck(0);
  EXPECT_THAT(drive.steps(), ElementsAre("switch over from db-0", StartsWith("replace db-0"),
                                         "switch over from db-1", StartsWith("replace db-1")));
  drive.begin();
  EXPECT_EQ(drive.decide().text, "the leader has yet to renew its lock");
  drive.renew_lock();
  EXPECT_EQ(drive.decide().kind, Kind::act);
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
  scene.make_stuck(0);
  scene.status(1).state = "stopped";
  EXPECT_EQ(scene.steps().front(), "switch over from db-0");
  scene.cluster.lock->holder = "db-2";
  scene.status(0).role = "replica";
  scene.status(2).role = "primary";
  EXPECT_THAT(scene.obstacle(), HasSubstr("db-1: PostgreSQL is not running"));
}

TEST(Repair, ReplacesBrokenMembersOneAtATime) {
  Drive drive("a:1", "");
  for (const std::size_t number : {0U, 1U, 2U}) drive.make_stuck(number);
  Scene ordered = drive;
  drive.begin();
  EXPECT_EQ(describe(drive.act().step), "replace db-1 (it has the agent)");
  drive.member(1).pod.reset();
  EXPECT_EQ(drive.next().kind, Kind::wait);
  drive.recreate(1, "");
  EXPECT_EQ(drive.act().candidate, "db-1");

  // This StatefulSet would not make db-1 again while db-0 is unready.
  make_ordered(ordered);
  EXPECT_EQ(ordered.steps().front(), "switch over from db-0");
}

TEST(Repair, DoesNotWaitForAPodThatTheBrokenOneHoldsBack) {
  Scene scene("a:1", "");
  scene.make_stuck(1);
  scene.member(2).pod.reset();
  EXPECT_EQ(scene.plan().waits_for, "db-1 cannot start patroni-hush (CrashLoopBackOff)");
  make_ordered(scene);
  scene.member(0).set->outdated = true;
  EXPECT_TRUE(scene.plan().steps.at(0).repair);
}

TEST(Repair, FreesEveryMemberOfAClusterThatIsDownTheLastLeaderFirst) {
  Drive drive("a:1", "");
  make_silent(drive);
  find_no_server(drive);
  drive.begin();
  for (const std::size_t number : {0U, 1U, 2U}) {
    const Move move = drive.decide();
    ASSERT_EQ(move.kind, Kind::act) << move.text;
    EXPECT_EQ(move.step.member, drive.member(number).name);
    drive.sequencer.acting(move, drive.cluster);
    drive.sequencer.acted(drive.now);
    drive.pod(number).terminating = true;
  }
  EXPECT_EQ(drive.decide().kind, Kind::wait);
}

TEST(Repair, TakesNoRunningDatabaseForDown) {
  Scene elsewhere("a:1", "");
  make_silent(elsewhere);
  elsewhere.cluster.lock.reset();
  EXPECT_THAT(elsewhere.obstacle(), HasSubstr("replace the pods by hand"));
  find_no_server(elsewhere);
  EXPECT_EQ(elsewhere.steps().size(), 3);
  elsewhere.member(1).report = report("other_store");
  EXPECT_THAT(elsewhere.steps(), IsEmpty());
}

// Under failsafe_mode a primary serves on, though its lock has run out.
TEST(Repair, TakesNoSilentPatroniForDead) {
  Scene scene("a:1", "", 2);
  scene.cluster.abandoned = true;
  for (Member& member : scene.cluster.members) member.silent = true;
  EXPECT_THAT(scene.obstacle(), HasSubstr("db-0 takes writes, but does not renew"));
  scene.forbid_exec();
  EXPECT_THAT(scene.obstacle(), HasSubstr("there is no leader"));
}

// As after the old leader's pod has been replaced, and its new Patroni has taken the lock.
TEST(Repair, ReplacesAStandbyWhosePatroniDoesNotStartAgain) {
  Scene scene("a:1", "", 2);
  scene.member(1).answer = {};
  scene.member(1).silent = true;
  scene.details(1).server = {.state = database::Server::State::absent};
  EXPECT_FALSE(is_patroni_down(scene.cluster, scene.member(1)));
  scene.pod(1).patroni.restarts = 1;
  EXPECT_TRUE(is_patroni_down(scene.cluster, scene.member(1)));
  EXPECT_THAT(scene.steps().front(), StartsWith("replace db-1"));
  scene.details(1).server.state = database::Server::State::unknown;
  EXPECT_FALSE(is_patroni_down(scene.cluster, scene.member(1)));
}

TEST(Repair, IsNotNeededWhileThePodStaysReady) {
  Drive drive("a:1", "", 2);
  drive.make_stuck(0);
  drive.pod(0).ready = true;
  drive.begin();
  EXPECT_THAT(drive.steps(),
              ElementsAre(StartsWith("replace db-1"), "switch over from db-0", StartsWith("replace db-0")));
  EXPECT_EQ(drive.act().step.member, "db-1");
  drive.recreate(1, "");
  drive.pod(0).ready = false;
  drive.decide();
  EXPECT_EQ(drive.act().candidate, "db-1");
}

TEST(Repair, KeepsTheOnlyCopyOfTheData) {
  Scene scene("a:1", "", 2);
  scene.cluster.abandoned = true;
  EXPECT_THAT(scene.obstacle(), HasSubstr("; --allow-downtime replaces all"));
  find_no_server(scene);
  EXPECT_THAT(scene.steps(), ElementsAre(StartsWith("replace db-0"), StartsWith("replace db-1")));
  scene.details(0).storage.fate = Storage::Fate::lost;
  EXPECT_THAT(scene.obstacle(), StartsWith("db-0 would lose its data"));
}

}  // namespace
}  // namespace hush::rollout
