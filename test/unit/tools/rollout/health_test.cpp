#include "tools/rollout/replication.hpp"
#include "tools/rollout/scene.hpp"

namespace hush::rollout {
namespace {

TEST(Health, NoticesWhatWouldMakeAStepUnsafe) {
  const auto notices = [](const std::function<void(Scene&)>& change) {
    Scene scene("a:1", "a:2");
    const std::string before = fingerprint(scene.cluster, {});
    change(scene);
    return fingerprint(scene.cluster, {}) != before;
  };
  EXPECT_TRUE(notices([](Scene& s) { s.cluster.lock->holder = "db-1"; }));
  EXPECT_TRUE(notices([](Scene& s) { s.pod(2).terminating = true; }));
  EXPECT_TRUE(notices([](Scene& s) { s.pod(2).ready = false; }));
  EXPECT_TRUE(notices([](Scene& s) { s.status(2).state = "restarting"; }));
  EXPECT_TRUE(notices([](Scene& s) { s.cluster.config.paused = true; }));
  EXPECT_TRUE(notices([](Scene& s) { s.cluster.switchover.leader = "db-0"; }));
  EXPECT_FALSE(notices([](Scene& s) { s.status(2).received = Lsn{2000}; }));
  EXPECT_FALSE(notices([](Scene& s) { s.answer(); }));
}

TEST(Candidate, HonoursLagPriorityTagsAndSynchronousMode) {
  Scene scene("", "a:1", 4);
  const auto chosen = [&] {
    const Member* member = choose_candidate(scene.cluster, {});
    return member == nullptr ? "" : member->name;
  };
  scene.status(1).received = Lsn{900};
  EXPECT_EQ(chosen(), "db-2");
  scene.status(3).tags.failover_priority = 5;
  EXPECT_EQ(chosen(), "db-3");
  scene.status(3).tags.nofailover = true;
  EXPECT_EQ(chosen(), "db-2");
  scene.make_synchronous({"db-3", "db-1"});
  EXPECT_EQ(chosen(), "db-1");
  EXPECT_THAT(scene.steps().front(), StartsWith("replace db-2"));
  scene.make_synchronous({"db-3"});
  EXPECT_EQ(chosen(), "");
}

TEST(Health, NeedsNoPositionToBeginARemoval) {
  Scene scene("a:1", "");
  for (Member& member : scene.cluster.members) member.noted->received.reset();
  EXPECT_EQ(scene.obstacle(), "");
  EXPECT_EQ(choose_candidate(scene.cluster, scene.goal.limits), nullptr);
}

TEST(Health, NeedsNoAgentToReachItsPatroni) {
  Scene scene("a:1", "a:2");
  scene.member(1).report = report("");
  scene.member(1).report->state = "unknown";
  EXPECT_EQ(scene.obstacle() + scene.plan().waits_for, "");
}

TEST(Health, TakesNoTagForADelay) {
  Scene scene("", "a:1");
  scene.status(2).tags.nofailover = true;
  scene.status(2).replication_state.clear();
  EXPECT_THAT(scene.obstacle(), HasSubstr("db-2: the standby is not streaming"));
  scene.member(2).delayed = true;
  EXPECT_THAT(scene.plan().steps.back().notes, ElementsAre(HasSubstr("until its delay is over")));
  scene.details(2).storage.fate = Storage::Fate::lost;
  EXPECT_THAT(scene.obstacle(), StartsWith("db-2 would lose its delayed copy"));
}

TEST(Commits, HangOnlyWithConsent) {
  const auto obstacle = [](int size, const std::function<void(Scene&)>& change) {
    Scene scene("", "a:1", size);
    scene.make_synchronous({"db-1"});
    scene.cluster.config.strict = true;
    change(scene);
    std::string found = scene.obstacle();
    scene.goal.allow_downtime = true;
    EXPECT_EQ(scene.obstacle(), "");
    return found;
  };
  const auto held = StartsWith("synchronous_mode_strict would hold commits while db-1 is away");
  EXPECT_THAT(obstacle(2, [](Scene&) {}), held);
  EXPECT_EQ(obstacle(3, [](Scene&) {}), "");
  EXPECT_THAT(obstacle(3, [](Scene& s) { s.status(2).tags.nostream = true; }), held);
  EXPECT_THAT(obstacle(3, [](Scene& s) { s.status(2).tags.nosync = true; }), held);
  EXPECT_THAT(obstacle(3, [](Scene& s) { s.member(2).delayed = true; }), held);
  EXPECT_THAT(
      obstacle(4, [](Scene& s) { s.status(2).tags.nosync = true, s.status(3).tags.replicate_from = "db-2"; }),
      held);
}

TEST(Commits, MayDependOnStandbysThatTheUserHasNamed) {
  const auto with = [](const std::string& names, const std::string& first, const std::string& second) {
    Scene scene("", "a:1");
    scene.database(0).synchronous_standby_names = names;
    scene.details(0).server.clients = {{.name = "db-1", .sync_state = first},
                                       {.name = "db-2", .sync_state = second}};
    return scene.obstacle().starts_with("synchronous_standby_names would hold commits");
  };
  EXPECT_FALSE(with("", "async", "async"));
  EXPECT_TRUE(with("\"db-1\"", "sync", "async"));
  EXPECT_FALSE(with("*", "sync", "potential"));
  EXPECT_FALSE(with("ANY 1 (*)", "quorum", "quorum"));
  EXPECT_TRUE(with("ANY 2 (*)", "quorum", "quorum"));
}

}  // namespace
}  // namespace hush::rollout
