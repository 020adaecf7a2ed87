#include "tools/rollout/fleet.hpp"
#include "tools/rollout/quota.hpp"
#include "tools/rollout/scene.hpp"
#include "tools/rollout/summary.hpp"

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

TEST(Plan, UpgradesInPlaceOnlyWhereTheShapeIsEqualAndThereIsASpare) {
  Scene scene("a:1", "a:2", 2);
  EXPECT_THAT(
      scene.steps(),
      ElementsAre("upgrade patroni-hush-spare in db-1 to a:2", "upgrade patroni-hush in db-1 to a:2",
                  "upgrade patroni-hush-spare in db-0 to a:2", "upgrade patroni-hush in db-0 to a:2"));
  scene.pod(1).annotations[std::string(kStampAnnotation)] = "2";
  put(scene.next_pod(1), "/spec/initContainers/1/resources/limits/memory", "1Gi");
  put(scene.next_pod(1), "/spec/initContainers/1/env/0", {{"name", "PGUSER"}, {"value", "x"}});
  EXPECT_EQ(scene.steps().front(),
            "replace db-1 (a new pod differs in PGUSER of patroni-hush and resources of patroni-hush)");
  scene.pod(1).annotations.clear();
  EXPECT_EQ(scene.steps().front(), "replace db-1 (an older release injected it)");
  put(scene.next_pod(1), "/metadata/annotations", nullptr);
  EXPECT_THAT(scene.obstacle(), HasSubstr("upgrade the chart"));
  EXPECT_EQ(Scene("a:1", "a:2", 2, false).steps().front(), "replace db-1 (a new image, and it has no spare)");
}

TEST(Plan, IgnoresWhatOtherAdmissionRulesSet) {
  Scene scene("a:1", "a:1");
  put(scene.next_pod(1), "/spec/initContainers/1/securityContext/runAsUser", 1'000'650'000);
  EXPECT_THAT(scene.steps(), IsEmpty());
}

TEST(Plan, WritesSettingsWhateverStandsInTheWayOfTheRest) {
  Scene scene("a:1", "a:2", 2);
  annotate(scene.admission(0).manifests.pod, kSettingsAnnotation,
           R"({"heartbeat":"9s","store":"configmap"})");
  annotate(scene.next_pod(0), kSettingsAnnotation,
           R"({"mode":"relay","postgres-dsn":"secret","store":"configmap"})");
  scene.cluster.config.paused = true;
  const Entry entry = make_entry(scene.cluster.identity, scene.plan());
  EXPECT_EQ(entry.reason, "Patroni is paused");
  EXPECT_TRUE(entry.has_work());
  EXPECT_THAT(Scene::described(entry.planned()),
              ElementsAre("set heartbeat=default, mode=relay, postgres-dsn in db-0"));
}

TEST(Plan, LeavesNewPodsForLaterAndDoesTheRest) {
  Scene scene("a:1", "a:2");
  scene.goal.in_place_only = true;
  scene.forbid_exec();
  scene.pod(0).annotations[std::string(kStampAnnotation)] = "2";
  scene.pod(1).annotations.clear();
  scene.member(2).pod = pod_with("db-2", "");
  scene.status(2).replication_state.clear();
  for (const std::size_t number : {0U, 1U})
    annotate(scene.next_pod(number), kSettingsAnnotation, R"({"a":"b"})");
  const Plan plan = scene.plan();
  EXPECT_THAT(Scene::described(plan.settings), ElementsAre("set a=b in db-0"));
  EXPECT_THAT(scene.steps(), ElementsAre(HasSubstr("spare in db-0"), HasSubstr("hush in db-0")));
  EXPECT_EQ(plan.later.size(), 3);

  Scene fresh("", "a:1");
  fresh.goal.in_place_only = true;
  const Summary summary{.clusters = {make_entry({}, fresh.plan())}};
  EXPECT_EQ(to_json(summary).at_pointer("/clusters/0/result"), "left_for_later");
  EXPECT_EQ(exit_code(summary), 0);
  EXPECT_FALSE(summary.has_work());
}

TEST(Plan, IsAPreviewBeforeTheOptInEvenWithoutAWebhook) {
  Scene scene("", "a:1", 2);
  for (auto& [name, admission] : scene.admissions) admission = {.concerned = true};
  const Summary summary{.clusters = {make_entry(scene.cluster.identity, scene.plan())}};
  EXPECT_THAT(plan_text(summary, {}),
              StartsWith("ns/db, if it were opted in\n  replace db-1 (it has no agent)"));
  EXPECT_FALSE(summary.has_work());
}

TEST(Plan, ReplacesWhereTheKubeletWouldNotRestartASidecar) {
  Scene scene("a:1", "a:2", 2);
  scene.details(1).restarts_sidecars = false;
  EXPECT_THAT(scene.steps(), ElementsAre(StartsWith("replace db-1 (a new image, and its kubelet"),
                                         StartsWith("upgrade"), StartsWith("upgrade")));
}

TEST(Plan, MendsABypassedMemberUnlessItsReportIsOldButKeepsAnUntrustedOne) {
  Scene scene("a:1", "a:1");
  scene.member(1).report = report("untrusted");
  scene.member(2).report = report("bypassed");
  EXPECT_THAT(scene.steps(), ElementsAre("replace db-2 (Patroni bypasses the agent)"));
  scene.member(2).report->reported_at = kLongAgo;
  EXPECT_THAT(scene.steps(), IsEmpty());
  EXPECT_EQ(scene.obstacle() + scene.plan().waits_for, "");
}

TEST(Plan, AcceptsOnlyTheExpectedImage) {
  Scene scene("mirror/a:1", "mirror/a:2");
  for (auto& [name, each] : scene.admissions) annotate(each.manifests.next, kRequestedImageAnnotation, "a:2");
  scene.goal.image = "a:3";
  EXPECT_EQ(scene.obstacle(), "the webhook injects a:2, not a:3");
  scene.goal.image = "a:2";
  EXPECT_EQ(scene.steps().at(0), "upgrade patroni-hush-spare in db-1 to mirror/a:2");
}

TEST(Plan, GoesOnWithoutATrialButNotPastAMirror) {
  Scene scene("", "a:1");
  scene.admission(1).trial.refusal = "needs probes";
  EXPECT_THAT(scene.plan().steps.at(0).notes, ElementsAre("its node is not tried first: needs probes"));
  scene.admission(1).trial.mirrored_image = "mirror/a:1";
  EXPECT_THAT(scene.obstacle(), StartsWith("a new db-1 would miss the mirror"));
}

TEST(Plan, TakesTheAgentOutOnlyIfAskedAndIfItStaysOut) {
  Scene scene("a:1", "a:1");
  scene.goal.limits.removing = true;
  EXPECT_THAT(scene.obstacle(), HasSubstr("still opted in"));
  scene.goal.limits.removing = false;
  scene.next_pod(1) = manifest_with("");
  EXPECT_THAT(scene.obstacle(), HasSubstr("the webhook does not answer"));
}

TEST(Plan, LeavesAClusterAloneForAReason) {
  using enum Obstacle::Kind;
  const std::vector<std::tuple<Obstacle::Kind, std::string, std::function<void(Scene&)>>> cases = {
      {unhealthy, "db-2: PostgreSQL is not running", [](Scene& s) { s.status(2).state = "stopped"; }},
      {unhealthy, "db-2: the standby is not streaming", [](Scene& s) { s.status(2).replication_state = ""; }},
      {unhealthy, "timeline", [](Scene& s) { s.status(2).timeline = 7; }},
      {unhealthy, "db-2: it runs as a primary too", [](Scene& s) { s.status(2).role = "primary"; }},
      {unhealthy, "94 MiB behind", [](Scene& s) { s.cluster.lock->position = Lsn{99'000'000}; }},
      {unhealthy, "no WAL position", [](Scene& s) { s.status(2).received.reset(); }},
      {unhealthy, "no checkpoint", [](Scene& s) { s.status(0).awaits_checkpoint = true; }},
      {unhealthy, "no leader", [](Scene& s) { s.cluster.lock->holder = ""; }},
      {unhealthy, "not Ready", [](Scene& s) { s.pod(1).ready = s.pod(1).ready_but_for_us = false; }},
      {hands_off, "Patroni is paused", [](Scene& s) { s.cluster.config.paused = true; }},
      {hands_off, "scheduled", [](Scene& s) { s.cluster.switchover.scheduled = true; }},
      {hands_off, "its StatefulSet is rolling it", [](Scene& s) { s.member(1).set->outdated = true; }},
      {hands_off, "its operator is rolling it",
       [](Scene& s) { s.pod(0).annotations["zalando-postgres-operator-rolling-update-required"] = "true"; }},
      {would_not_return, "no StatefulSet", [](Scene& s) { s.member(1).set.reset(); }},
      {would_not_return, "would not inject db-0 (own_ca)",
       [](Scene& s) { annotate(s.next_pod(0) = manifest_with(""), kSkippedAnnotation, "own_ca"); }},
      {no_room, "full", [](Scene& s) { s.admission(1).replacement_refusal = {no_room, "full"}; }},
      {no_candidate, "no replica may become the leader",
       [](Scene& s) { s.status(1).tags.nostream = *(s.member(2).delayed = true); }},
  };
  for (const auto& [kind, words, damage] : cases) {
    Scene scene("", "a:1");
    damage(scene);
    ASSERT_THAT(scene.obstacle(), HasSubstr(words));
    EXPECT_EQ(scene.plan().obstacle->kind, kind) << words;
    EXPECT_THAT(scene.steps(), IsEmpty());
  }
}

TEST(Plan, GoesOnWhereNobodyElseReplacesAnOutdatedPod) {
  Scene scene("", "a:1");
  scene.member(1).set = {.on_delete = true, .outdated = true};
  scene.member(2).set = {.below_partition = true, .outdated = true};
  EXPECT_THAT(scene.plan().steps.at(0).notes, ElementsAre(HasSubstr("newer template")));
  EXPECT_THAT(scene.plan().steps.at(1).notes, ElementsAre(HasSubstr("the partition")));
  scene.cluster.active_operator = Operator::pgo;
  EXPECT_THAT(scene.obstacle(), HasSubstr("set spec.paused in the PostgresCluster"));
  scene.cluster.active_operator = Operator::percona;
  EXPECT_THAT(scene.obstacle(), HasSubstr("set spec.unmanaged in the PerconaPGCluster"));
}

TEST(Plan, NamesTheRestartsThatANewPodAppliesOrDrops) {
  Scene scene("", "a:1");
  scene.database(1).pending_restart = {"shared_buffers"};
  scene.status(2).scheduled_restart = true;
  EXPECT_THAT(scene.plan().steps.at(0).notes,
              ElementsAre("it applies a pending restart, for shared_buffers"));
  EXPECT_THAT(scene.plan().steps.at(1).notes, ElementsAre("it drops a scheduled restart"));
}

TEST(Plan, WaitsForWhatAnEarlierRunMayHaveLeft) {
  Scene scene("", "a:1");
  scene.status(1).state = "starting";
  scene.pod(1).created = kNoon - 10s;
  scene.details(1).server = {.state = ServerState::starting};
  EXPECT_THAT(scene.plan().waits_for, StartsWith("db-1: PostgreSQL is not running"));
  EXPECT_EQ(scene.obstacle(), "");
  scene.member(1).pod.reset();
  EXPECT_EQ(scene.plan().waits_for, "db-1: the pod does not exist");
  scene.cluster.lock->holder = "";
  scene.cluster.switchover.leader = "db-0";
  EXPECT_EQ(scene.plan().waits_for, "a switchover is under way");
}

TEST(Plan, WaitsForARestartThatTheKubeletHasNotBegun) {
  Scene scene("a:1", "a:2");
  const std::string since(kRestartingSinceAnnotation);
  scene.pod(1).spare->image = "a:2";
  scene.pod(1).annotations[std::string(kRestartingAnnotation)] = kSpare;
  scene.pod(1).annotations[since] = "2026-01-01T11:59:50Z";
  EXPECT_EQ(scene.plan().waits_for, "db-1 is starting patroni-hush-spare");

  Scene ignored = scene;
  ignored.pod(1).annotations[since] = "2026-01-01T11:58:00Z";
  EXPECT_THAT(ignored.steps(),
              ElementsAre(StartsWith("replace db-1 (its kubelet has not"), StartsWith("replace db-2"),
                          StartsWith("switch over"), StartsWith("replace db-0")));
  scene.pod(1).spare->id = "new";
  EXPECT_EQ(scene.plan().waits_for, "");
}

TEST(Fleet, SwitchesOneCitusGroupAtATime) {
  const Entry coordinator{.identity = {"ns", "shop", "shop-0"}, .plan = {.shares_quota = true}};
  EXPECT_TRUE(must_take_turns(coordinator, {.identity = {"ns", "shop", "shop-1"}}));
  EXPECT_FALSE(must_take_turns(coordinator, {.identity = {"other", "shop", "shop-1"}}));
  EXPECT_FALSE(must_take_turns(coordinator, {.identity = {"ns", "crm", "crm"}}));
  EXPECT_TRUE(
      must_take_turns(coordinator, {.identity = {"ns", "crm", "crm"}, .plan = {.shares_quota = true}}));
}

TEST(Quota, NeedsRoomOnlyForWhatAReplacementAdds) {
  json::value small = manifest_with("");
  put(small, "/spec/containers/0/resources/limits/cpu", "1");
  json::value large = small;
  put(large, "/spec/initContainers", parse_json(R"([
      {"restartPolicy": "Always", "resources": {"requests": {"cpu": "10m"}}},
      {"resources": {"requests": {"cpu": "10m"}}}])"));
  const auto lack = [](std::string_view hard, const Manifests& each, std::string_view spec = "{}") {
    const json::value quota = parse_json(fmt::format(
        R"({{"metadata": {{"name": "q"}}, "spec": {}, "status": {{"hard": {{{}}}, "used": {{"cpu": "2", "pods": "2"}}}}}})",
        spec, hard));
    const auto obstacle = why_no_room(one(quota), {each, each}, "");
    return obstacle ? obstacle->text.substr(obstacle->text.find("raise")) : "";
  };
  const Manifests adding{small, {}, large};
  const Manifests removing{large, {}, small};
  EXPECT_EQ(lack(R"("cpu": "2020m", "pods": "2", "services": "0")", adding), "");
  EXPECT_EQ(lack(R"("cpu": "2015m")", adding), "raise cpu by 0.005");
  EXPECT_EQ(lack(R"("cpu": "2015m")", adding, R"({"scopes": ["Terminating"]})"), "");
  EXPECT_EQ(lack(R"("cpu": "2", "pods": "2")", removing), "");
  // It was lowered after the pods were made, so one that goes could not come back.
  EXPECT_EQ(lack(R"("pods": "1")", removing), "raise pods by 1");
}

}  // namespace
}  // namespace hush::rollout
