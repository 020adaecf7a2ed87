
#include "tools/rollout/injection.hpp"
#include "tools/rollout/scene.hpp"

namespace hush::rollout {
namespace {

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
  annotate(scene.member(1).pod, kStampAnnotation, "2");
  EXPECT_EQ(scene.steps().front(), "replace db-1 (the agent's settings have changed)");
  put(scene.member(1).pod, "/metadata/annotations", nullptr);
  EXPECT_EQ(scene.steps().front(), "replace db-1 (an older release injected it)");
  put(scene.admissions["db-1"].pod, "/metadata/annotations", nullptr);
  EXPECT_THAT(scene.plan().obstacle, HasSubstr("upgrade the chart"));
  EXPECT_EQ(Scene("a:1", "a:2", 2, false).steps().front(), "replace db-1 (a new image, and it has no spare)");
}

TEST(Plan, IgnoresWhatOtherAdmissionRulesSet) {
  Scene scene("a:1", "a:1");
  put(scene.member(1).pod, "/spec/initContainers/1/securityContext/runAsUser", 1'000'650'000);
  put(scene.member(1).pod, "/spec/initContainers/1/imagePullPolicy", "Always");
  scene.admissions["db-2"].pod = pod_with("a:1", false);
  EXPECT_THAT(scene.steps(), IsEmpty());
}

TEST(Plan, ReplacesWhereTheKubeletWouldNotRestartASidecar) {
  EXPECT_EQ(restarts_sidecars("v1.31.9-eks-5d632ec"), false);
  EXPECT_EQ(restarts_sidecars("v1.32.0+k3s1"), true);
  EXPECT_EQ(restarts_sidecars(""), std::nullopt);
  Scene scene("a:1", "a:2", 2);
  scene.member(1).restarts_sidecars = false;
  EXPECT_THAT(scene.steps(), ElementsAre(StartsWith("replace db-1 (a new image, and its kubelet"),
                                         StartsWith("upgrade"), StartsWith("upgrade")));
}

TEST(Plan, KeepsAnUntrustedMemberAndDoesNotWaitForIt) {
  Scene scene("a:1", "a:1");
  scene.member(2).report = report("untrusted");
  EXPECT_THAT(scene.steps(), IsEmpty());
  EXPECT_EQ(scene.plan().obstacle + scene.plan().waits_for, "");
}

TEST(Plan, GoesOnBelowAPartition) {
  Scene scene("", "a:1");
  for (Member& member : scene.cluster.members) {
    put(member.stateful_set, "/status", {{"currentRevision", "r1"}, {"updateRevision", "r2"}});
    put(member.stateful_set, "/spec/updateStrategy/rollingUpdate/partition", 2);
  }
  EXPECT_THAT(scene.plan().obstacle, HasSubstr("has yet to replace db-2"));
  put(scene.member(2).pod, "/metadata/labels/controller-revision-hash", "r2");
  EXPECT_EQ(scene.steps().front(), "replace db-1 (it has no agent)");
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

  Scene mirrored("mirror/a:1", "mirror/a:2");
  for (auto& [name, admission] : mirrored.admissions)
    annotate(admission.pod, kRequestedImageAnnotation, "a:2");
  mirrored.goal.image = "a:2";
  EXPECT_EQ(mirrored.steps().at(0), "upgrade patroni-hush-spare in db-1 to mirror/a:2");
}

TEST(Plan, GoesOnWithoutATrialButNotPastAMirror) {
  Scene scene("", "a:1");
  scene.admissions["db-1"].trial.refusal = "needs probes";
  EXPECT_EQ(scene.plan().steps.at(0).note, "its node is not tried first: needs probes");
  scene.admissions["db-1"].trial.mirrored_image = "mirror/a:1";
  EXPECT_THAT(scene.plan().obstacle, StartsWith("a new db-1 would miss the mirror"));
}

TEST(Plan, NeverTakesTheAgentOutUnasked) {
  Scene scene("a:1", "");
  scene.goal.limits.removing = false;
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
  EXPECT_THAT(scene.plan().obstacle, HasSubstr("set spec.paused in the PostgresCluster"));
  put(scene.cluster.operator_resource, "/metadata/ownerReferences/0/kind", "PerconaPGCluster");
  EXPECT_THAT(scene.plan().obstacle, HasSubstr("set spec.unmanaged in the PerconaPGCluster"));

  put(scene.cluster.operator_resource, "/status/conditions/0",
      {{"type", "Progressing"}, {"reason", "Paused"}});
  EXPECT_THAT(scene.steps().front(), HasSubstr("also gets its StatefulSet's newer template"));

  Scene zalando("", "a:1");
  put(zalando.member(0).pod, "/metadata/annotations/zalando-postgres-operator-rolling-update-required",
      "true");
  EXPECT_THAT(zalando.plan().obstacle, HasSubstr("is rolling it"));
}

TEST(Plan, RemovesOnlyWhatWouldNotComeBack) {
  Scene scene("a:1", "a:1");
  scene.goal.limits.removing = true;
  EXPECT_THAT(scene.plan().obstacle, HasSubstr("still opted in"));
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
  annotate(scene.member(1).pod, kRestartingAnnotation, "patroni-hush-spare");
  annotate(scene.member(1).pod, kRestartingSinceAnnotation, kJustNow);
  EXPECT_EQ(scene.plan().waits_for, "db-1 is starting patroni-hush-spare");

  Scene ignored = scene;
  annotate(ignored.member(1).pod, kRestartingSinceAnnotation, "2026-01-01T11:58:00Z");
  EXPECT_EQ(ignored.plan().waits_for, "");
  EXPECT_THAT(ignored.steps(),
              ElementsAre(StartsWith("replace db-1 (its kubelet has not"), StartsWith("replace db-2"),
                          StartsWith("switch over"), StartsWith("replace db-0")));

  put(scene.member(1).pod, "/status/initContainerStatuses/0/containerID", "new");
  EXPECT_EQ(scene.plan().waits_for, "");
}

}  // namespace
}  // namespace hush::rollout
