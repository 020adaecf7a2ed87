#include "tools/rollout/scene.hpp"

namespace hush::rollout {
namespace {

TEST(Health, TakesLagFromPatroniOrElseTheReportOrElseTheAnnotation) {
  Scene scene("a:1", "a:1", 2);
  const auto is_healthy = [&] { return find_troubles(scene.cluster, {}, kNoon).empty(); };
  scene.note_in_lock("optime", "99000000");
  EXPECT_FALSE(is_healthy());
  scene.member(1).report = report("", 100);
  EXPECT_TRUE(is_healthy());

  // Patroni's own answers outweigh both.
  scene.member(0).answer = scene.member(0).status;
  put(scene.member(0).answer, "/xlog/location", 99'000'000);
  EXPECT_THAT(find_troubles(scene.cluster, {}, kNoon).at(0).text, HasSubstr("does not answer"));
  scene.member(1).answer = scene.member(1).status;
  put(scene.member(1).answer, "/xlog", {{"received_location", 99'000'000}, {"replayed_location", 5}});
  EXPECT_FALSE(is_healthy());
  put(scene.member(1).status, "/tags/nofailover", true);
  EXPECT_TRUE(is_healthy());
}

TEST(Health, AsksTheSenderWhetherAnOldPatroniStreams) {
  Scene scene("", "a:1", 2);
  for (Member& member : scene.cluster.members) {
    put(member.status, "/version", "3.0.2");
    member.status.as_object().erase("replication_state");
    member.answer = member.status;
  }
  EXPECT_THAT(scene.plan().obstacle, HasSubstr("db-1 is not streaming"));
  put(scene.member(0).answer, "/replication/0", {{"application_name", "db-1"}, {"state", "streaming"}});
  EXPECT_EQ(scene.plan().obstacle, "");
}

TEST(Health, NoticesWhatWouldMakeAStepUnsafe) {
  const auto notices = [](const std::function<void(Scene&)>& change) {
    Scene scene("a:1", "a:2");
    const std::string before = fingerprint(scene.cluster);
    change(scene);
    return fingerprint(scene.cluster) != before;
  };
  EXPECT_TRUE(notices([](Scene& s) { s.note_in_lock("leader", "db-1"); }));
  EXPECT_TRUE(notices([](Scene& s) { put(s.member(2).pod, "/metadata/deletionTimestamp", kJustNow); }));
  EXPECT_TRUE(notices([](Scene& s) { put(s.member(2).pod, "/status/conditions/0/status", "False"); }));
  EXPECT_TRUE(notices([](Scene& s) { put(s.member(2).status, "/state", "restarting"); }));
  EXPECT_TRUE(notices([](Scene& s) { put(s.cluster.config, "/pause", true); }));
  EXPECT_TRUE(notices([](Scene& s) { put(s.cluster.failover, "/metadata/annotations/leader", "db-0"); }));
  EXPECT_FALSE(notices([](Scene& s) { put(s.member(2).status, "/xlog_location", 2000); }));
}

TEST(Candidate, HonoursLagPriorityTagsAndSynchronousMode) {
  Scene scene("", "a:1", 4);
  const auto chosen = [&] {
    const Member* member = choose_candidate(scene.cluster, {}, kNoon);
    return member == nullptr ? "" : member->name;
  };
  put(scene.member(1).status, "/xlog_location", 900);
  EXPECT_EQ(chosen(), "db-2");
  put(scene.member(3).status, "/tags/failover_priority", 5);
  EXPECT_EQ(chosen(), "db-3");
  put(scene.member(3).status, "/tags/nofailover", "yes");
  EXPECT_EQ(chosen(), "db-2");
  scene.make_synchronous("db-3,db-1");
  EXPECT_EQ(chosen(), "db-1");
  EXPECT_THAT(scene.steps().front(), StartsWith("replace db-2"));
  scene.make_synchronous("db-3");
  EXPECT_EQ(chosen(), "");
}

TEST(Health, NeedsAPositionExceptToBeginARemoval) {
  for (const std::string_view wanted : {"a:2", ""}) {
    Scene scene("a:1", wanted);
    for (Member& member : scene.cluster.members) member.status.as_object().erase("xlog_location");
    EXPECT_EQ(scene.plan().obstacle.find("no WAL position") == std::string::npos, wanted.empty());
    EXPECT_EQ(choose_candidate(scene.cluster, scene.goal.limits, kNoon), nullptr);
  }
}

TEST(Health, TakesTheTimelineFromTheAnnotationIfPatroniCannotLogIn) {
  Scene scene("", "a:1");
  scene.answer();
  put(scene.member(1).answer, "/timeline", nullptr);
  EXPECT_EQ(scene.plan().obstacle, "");
  put(scene.member(1).status, "/timeline", 7);
  EXPECT_THAT(scene.plan().obstacle, HasSubstr("db-1 is not on the leader's timeline"));
}

TEST(Health, TellsADelayedReplicaFromABrokenOne) {
  Scene broken("", "a:1");
  put(broken.member(2).status, "/tags/nofailover", true);
  put(broken.member(2).status, "/replication_state", nullptr);
  broken.answer();
  put(broken.member(2).answer, "/xlog",
      {{"received_location", 5},
       {"replayed_location", 5},
       {"replayed_timestamp", "2026-01-01 11:00:00.5+00:00"}});
  EXPECT_THAT(broken.plan().obstacle, HasSubstr("db-2 is not streaming"));

  Scene configured = broken;
  put(configured.member(2).local.settings, "/postgresql/recovery_conf/recovery_min_apply_delay", "1h");
  EXPECT_THAT(configured.plan().steps.at(1).note, HasSubstr("replays late"));
  put(configured.member(2).local.settings, "/postgresql/recovery_conf/recovery_min_apply_delay", "0s");
  EXPECT_THAT(configured.plan().obstacle, HasSubstr("db-2 is not streaming"));

  Scene hidden = broken;
  hidden.member(2).local.complete = false;
  put(hidden.member(2).status, "/tags/nofailover", true);
  hidden.member(2).local.variables["PATRONI_POSTGRESQL_DATA_DIR"] = "/pg/data";
  hidden.put_data_on(2, R"("emptyDir": {})");
  EXPECT_THAT(hidden.plan().obstacle, StartsWith("db-2 would lose its delayed copy"));
  put(hidden.member(2).answer, "/xlog/replayed_timestamp", "2026-01-01 11:59:59.5+00:00");
  EXPECT_THAT(hidden.plan().obstacle, HasSubstr("db-2 is not streaming"));
}

TEST(Candidate, IsNeverDelayedOrFedFromTheArchive) {
  Scene scene("", "a:1");
  put(scene.member(1).status, "/tags/nostream", "on");
  put(scene.member(2).local.settings, "/postgresql/recovery_conf/recovery_min_apply_delay", 5000);
  EXPECT_THAT(scene.plan().obstacle, StartsWith("no replica may become the leader"));
}

TEST(Commits, HangOnlyWithConsent) {
  const auto obstacle = [](int size, const std::function<void(Scene&)>& change) {
    Scene scene("", "a:1", size);
    scene.make_synchronous("db-1");
    put(scene.cluster.config, "/synchronous_mode_strict", true);
    change(scene);
    std::string found = scene.plan().obstacle;
    scene.goal.allow_downtime = true;
    EXPECT_EQ(scene.plan().obstacle, "");
    return found;
  };
  const auto held = StartsWith("synchronous_mode_strict would hold commits while db-1 is away");
  EXPECT_THAT(obstacle(2, [](Scene&) {}), held);
  EXPECT_EQ(obstacle(3, [](Scene&) {}), "");
  for (const char* tag : {"/tags/nostream", "/tags/nosync"})
    EXPECT_THAT(obstacle(3, [&](Scene& s) { put(s.member(2).status, tag, true); }), held);
  EXPECT_THAT(obstacle(3,
                       [](Scene& s) {
                         put(s.member(2).local.settings, "/postgresql/recovery_conf/recovery_min_apply_delay",
                             "1h");
                       }),
              held);
  EXPECT_THAT(obstacle(4,
                       [](Scene& s) {
                         put(s.member(2).status, "/tags/nosync", true);
                         put(s.member(3).status, "/tags/replicatefrom", "db-2");
                       }),
              held);
}

TEST(Commits, MayDependOnStandbysThatTheUserHasNamed) {
  Scene scene("", "a:1");
  scene.answer();
  const auto with = [&](std::string_view names, std::string_view first, std::string_view second) {
    put(scene.cluster.config, "/postgresql/parameters/synchronous_standby_names", json::string(names));
    put(scene.member(0).answer, "/replication/0", {{"application_name", "db-1"}, {"sync_state", first}});
    put(scene.member(0).answer, "/replication/1", {{"application_name", "db-2"}, {"sync_state", second}});
    return scene.plan().obstacle.starts_with("synchronous_standby_names would hold commits");
  };
  EXPECT_FALSE(with("", "async", "async"));
  EXPECT_TRUE(with("\"db-1\"", "sync", "async"));
  EXPECT_FALSE(with("*", "sync", "potential"));
  EXPECT_FALSE(with("ANY 1 (*)", "quorum", "quorum"));
  EXPECT_TRUE(with("ANY 2 (*)", "quorum", "quorum"));
}

}  // namespace
}  // namespace hush::rollout
