#include <gmock/gmock.h>

#include "tools/rollout/scene.hpp"

namespace hush::rollout {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

status::Member report(std::string reason, std::uint64_t lag = 0) {
  return {.readable = true,
          .lag_bytes = lag,
          .reason = std::move(reason),
          .reported_at = kNoon,
          .heartbeat = 60s};
}

TEST(Plan, ReplacesReplicasThenSwitchesOverThenReplacesTheOldPrimary) {
  EXPECT_THAT(Scene("", "a:1").steps(),
              ElementsAre("replace db-1 (it has no agent)", "replace db-2 (it has no agent)",
                          "switch over from db-0", "replace db-0 (it has no agent)"));
  EXPECT_THAT(Scene("a:1", "", 2).steps(),
              ElementsAre("replace db-1 (it has the agent)", "switch over from db-0",
                          "replace db-0 (it has the agent)"));
  EXPECT_THAT(Scene("a:1", "a:1").steps(), IsEmpty());
  EXPECT_THAT(Scene("", "").steps(), IsEmpty());
}

TEST(Plan, UpgradesInPlaceOnlyWhereNothingButTheImageDiffersAndThereIsASpare) {
  Scene scene("a:1", "a:2", 2);
  EXPECT_THAT(
      scene.steps(),
      ElementsAre("upgrade patroni-hush-spare in db-1 to a:2", "upgrade patroni-hush in db-1 to a:2",
                  "upgrade patroni-hush-spare in db-0 to a:2", "upgrade patroni-hush in db-0 to a:2"));
  put(scene.member(1).pod, "/spec/initContainers/1/env/0", {{"name", "HUSH_MODE"}, {"value", "observe"}});
  EXPECT_EQ(scene.steps().front(), "replace db-1 (a change to HUSH_MODE)");
  scene.member(1).pod = pod_with("a:1", false);
  EXPECT_EQ(scene.steps().front(), "replace db-1 (a change to the spare)");
  EXPECT_EQ(Scene("a:1", "a:2", 2, false).steps().front(), "replace db-1 (a new image, and it has no spare)");
}

TEST(Plan, IgnoresWhatDiffersFromPodToPod) {
  Scene scene("a:1", "a:1");
  const auto add = [](json::value& pod, std::string_view word) {
    put(pod, "/spec/initContainers/1/env/0", {{"name", "DD_ENTITY"}, {"value", word}});
    put(pod, "/spec/initContainers/1/volumeMounts/0",
        {{"name", word}, {"mountPath", "/run/patroni-hush/serviceaccount"}});
  };
  add(scene.member(1).pod, "kube-api-access-abcde");
  add(scene.admissions["db-1"].pod, "kube-api-access-vwxyz");
  EXPECT_THAT(scene.steps(), IsEmpty());
}

TEST(Plan, MendsABypassedMemberUnlessItsReportIsOld) {
  Scene scene("a:1", "a:1");
  scene.member(2).report = report("bypassed");
  EXPECT_THAT(scene.steps(), ElementsAre("replace db-2 (Patroni bypasses the agent)"));
  scene.member(2).report = status::Member{.readable = true, .reason = "bypassed"};
  EXPECT_THAT(scene.steps(), IsEmpty());
}

TEST(Plan, AcceptsOnlyTheExpectedImage) {
  Scene scene("a:1", "a:1");
  scene.goal.image = "a:2";
  EXPECT_EQ(scene.plan().obstacle, "the webhook injects a:1, not a:2");
  scene.goal.image = "a:1";
  EXPECT_EQ(scene.plan().obstacle, "");
}

TEST(Plan, NeverTakesTheAgentOutUnasked) {
  Scene scene("a:1", "");
  scene.goal.remove = false;
  EXPECT_FALSE(scene.plan().opted_in);
  scene.admissions["db-1"].opted_in = true;
  EXPECT_THAT(scene.plan().obstacle, HasSubstr("the webhook does not answer"));
  EXPECT_THAT(scene.steps(), IsEmpty());
}

TEST(Plan, LeavesAClusterAloneForAReason) {
  const auto obstacle = [](const std::function<void(Scene&)>& damage) {
    Scene scene("", "a:1");
    damage(scene);
    EXPECT_EQ(scene.steps().empty(), !scene.plan().obstacle.empty());
    return scene.plan().obstacle;
  };
  const auto with_status = [&](std::string_view key, const json::value& value) {
    return obstacle([&](Scene& s) { put(s.member(2).status, key, value); });
  };
  EXPECT_THAT(with_status("/state", "stopped"), HasSubstr("db-2 has PostgreSQL in the state \"stopped\""));
  EXPECT_THAT(with_status("/replication_state", "in archive recovery"), HasSubstr("db-2 is not streaming"));
  EXPECT_THAT(with_status("/timeline", 7), HasSubstr("timeline"));
  EXPECT_THAT(with_status("/role", "primary"), HasSubstr("db-2 is not a replica"));
  EXPECT_THAT(obstacle([](Scene& s) { s.note_in_lock("optime", "99000000"); }), HasSubstr("94 MiB behind"));
  EXPECT_THAT(obstacle([](Scene& s) { s.note_in_lock("leader", ""); }), HasSubstr("no leader"));
  EXPECT_THAT(obstacle([](Scene& s) { put(s.member(1).pod, "/status/conditions/0/status", "False"); }),
              HasSubstr("db-1 is not ready"));
  EXPECT_EQ(obstacle([](Scene& s) { put(s.cluster.config, "/pause", true); }), "Patroni is paused");
  EXPECT_THAT(
      obstacle([](Scene& s) { put(s.cluster.failover, "/metadata/annotations/scheduled_at", "2027"); }),
      HasSubstr("scheduled"));
  EXPECT_THAT(obstacle([](Scene& s) { s.member(1).stateful_set = nullptr; }), HasSubstr("no StatefulSet"));
  EXPECT_THAT(obstacle([](Scene& s) { s.admissions["db-0"].refusal = "quota"; }),
              HasSubstr("refused: quota"));
  EXPECT_THAT(obstacle([](Scene& s) {
                s.admissions["db-0"].pod =
                    parse_json(R"({"metadata": {"annotations": {"patroni-hush/skipped": "own_ca"}}})");
              }),
              HasSubstr("would not inject db-0 (own_ca)"));
  EXPECT_THAT(obstacle([](Scene& s) {
                put(s.member(1).status, "/tags/nofailover", true);
                put(s.member(2).status, "/tags/failover_priority", 0);
              }),
              HasSubstr("no replica may become the leader"));
}

TEST(Plan, KeepsOutOfAnOperatorsRollout) {
  Scene scene("", "a:1");
  Member& member = scene.member(1);
  put(member.stateful_set, "/status/updateRevision", "r2");
  EXPECT_THAT(scene.plan().obstacle, HasSubstr("is rolling it"));
  put(member.stateful_set, "/spec/updateStrategy/type", "OnDelete");
  EXPECT_EQ(scene.plan().obstacle, "");
  put(member.stateful_set, "/metadata/ownerReferences/0/kind", "PostgresCluster");
  EXPECT_THAT(scene.plan().obstacle, HasSubstr("is rolling it"));

  scene.cluster.operator_paused = true;
  EXPECT_THAT(scene.steps().front(), HasSubstr("also gets its StatefulSet's newer template"));

  Scene zalando("", "a:1");
  put(zalando.member(0).pod, "/metadata/annotations/zalando-postgres-operator-rolling-update-required",
      "true");
  EXPECT_THAT(zalando.plan().obstacle, HasSubstr("is rolling it"));
}

TEST(Plan, RemovesOnlyWhatWouldNotComeBack) {
  Scene scene("a:1", "a:1");
  scene.goal.remove = true;
  EXPECT_THAT(scene.plan().obstacle, HasSubstr("still opted in"));
}

TEST(Plan, AcceptsDowntimeOnlyWhenToldAndDataLossNever) {
  Scene lone("", "a:1", 1);
  EXPECT_THAT(lone.plan().obstacle, HasSubstr("--allow-downtime"));
  lone.goal.allow_downtime = true;
  EXPECT_THAT(lone.steps(), ElementsAre("replace db-0 (it has no agent)"));
  put(lone.member(0).pod, "/spec/volumes", json::array{});
  EXPECT_THAT(lone.plan().obstacle, HasSubstr("would lose its data"));
  EXPECT_EQ(Scene("a:1", "a:2", 1).steps().size(), 2);

  for (const int size : {2, 3}) {
    Scene strict("", "a:1", size);
    strict.make_synchronous("db-1");
    put(strict.cluster.config, "/synchronous_mode_strict", true);
    EXPECT_EQ(strict.plan().obstacle.starts_with("synchronous_mode_strict"), size == 2);
  }
}

TEST(Plan, WaitsForWhatAnEarlierRunMayHaveLeft) {
  Scene scene("", "a:1");
  put(scene.member(1).status, "/state", "starting");
  put(scene.member(1).pod, "/metadata/creationTimestamp", kJustNow);
  EXPECT_THAT(scene.plan().waits_for, StartsWith("db-1 has PostgreSQL"));
  scene.member(1).pod = nullptr;
  EXPECT_EQ(scene.plan().waits_for, "db-1 has no pod");
  scene.note_in_lock("leader", "");
  put(scene.cluster.failover, "/metadata/annotations/leader", "db-0");
  EXPECT_EQ(scene.plan().waits_for, "a switchover is under way");
}

TEST(Plan, WaitsForARestartThatTheKubeletHasNotBegun) {
  Scene scene("a:1", "a:2");
  put(scene.member(1).pod, "/spec/initContainers/0/image", "a:2");
  put(scene.member(1).pod, "/metadata/annotations",
      json::object{{"rollout.patroni-hush/restarting", "patroni-hush-spare"}});
  EXPECT_EQ(scene.plan().waits_for, "db-1 is starting patroni-hush-spare");
  put(scene.member(1).pod, "/status/initContainerStatuses/0/containerID", "new");
  EXPECT_EQ(scene.plan().waits_for, "");
}

TEST(Plan, MendsOurOwnContainersFirst) {
  Scene upgrade("a:bad", "a:2");
  upgrade.make_stuck(0, 1);
  upgrade.make_stuck(2, 1);
  EXPECT_EQ(upgrade.steps().front(), "upgrade patroni-hush in db-2 to a:2");

  Scene removal("a:bad", "");
  removal.make_stuck(2, 1);
  EXPECT_EQ(removal.steps().front(), "replace db-2 (it has the agent)");
  removal.make_stuck(1, 1);
  EXPECT_THAT(removal.plan().obstacle, HasSubstr("CrashLoopBackOff"));
}

TEST(Health, TakesAStalePositionForNoMoreThanALowerBound) {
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
  put(scene.member(1).status, "/tags/nofailover", true);  // a delayed replica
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
    const Member* member = choose_candidate(scene.cluster, kNoon);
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

}  // namespace
}  // namespace hush::rollout
