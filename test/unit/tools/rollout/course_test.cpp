#include "tools/rollout/course.hpp"

#include <gmock/gmock.h>

#include "tools/rollout/injection.hpp"
#include "tools/rollout/manifests.hpp"
#include "tools/rollout/scene.hpp"
#include "tools/rollout/summary.hpp"
#include "tools/rollout/trial.hpp"

namespace hush::rollout {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Kind = Move::Kind;

// Drives a Course as the runner does.
struct Drive : Scene {
  using Scene::Scene;

  Move look() {
    const Move move = course.decide(cluster, nullptr, now, kNoon);
    return move.kind == Kind::dry_run ? course.decide(cluster, &admissions, now, kNoon) : move;
  }
  // The move after a loop of Patroni's, and after a trial if one is due.
  Move next() {
    look();
    note_in_lock("renewTime", std::to_string(++loops));
    Move move = look();
    if (move.kind != Kind::try_node) return move;
    course.tried(move.step, now);
    return look();
  }
  Move act() {
    Move move = next();
    EXPECT_EQ(move.kind, Kind::act) << move.text;
    course.acting(move, cluster);
    course.acted(now);
    return move;
  }
  void recreate(std::size_t number, std::string_view image) {
    member(number).pod = pod_with(image);
    put(member(number).pod, "/metadata/uid", json::string(fmt::format("new-{}", number)));
  }
  void promote(std::size_t number) {
    for (Member& each : cluster.members)
      put(each.status, "/role", &each == &member(number) ? "primary" : "replica");
    note_in_lock("leader", member(number).name);
  }

  Instant now;
  int loops = 0;
  Course course{goal, plan().steps, now};
};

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

json::value object(std::string_view name, std::string_view labels, std::string_view annotations) {
  return parse_json(
      fmt::format(R"({{"metadata": {{"name": "{}", "labels": {{{}}}, "annotations": {{{}}}}}}})", name,
                  labels, annotations));
}

json::value patroni_pod(std::string_view name, std::string_view labels) {
  return object(name, labels, R"("status": "{\"api_url\": \"http://x:8008/patroni\"}")");
}

json::value config(std::string_view name, std::string_view labels) {
  return object(name, labels, R"("initialize": "1")");
}

TEST(Discovery, TellsClustersAndCitusGroupsApart) {
  Inventory inventory;
  inventory.pods = {patroni_pod("a-0", R"("app": "db", "scope": "db")"),
                    patroni_pod("b-0", R"("app": "db", "scope": "db-1")"),
                    patroni_pod("c-0", R"("scope": "citus", "group": "0")"),
                    patroni_pod("d-0", R"("scope": "citus", "group": "1")"),
                    patroni_pod("stray", R"("scope": "x")")};
  inventory.endpoints = {config("db-config", R"("app": "db", "scope": "db", "argo": "db")"),
                         config("db-1-config", R"("app": "db", "scope": "db-1")"),
                         config("gone-config", R"("scope": "gone")")};
  inventory.config_maps = {config("citus-0-config", R"("scope": "citus", "group": "0")"),
                           config("citus-1-config", R"("scope": "citus", "group": "1")"),
                           config("db-1-config", R"("app": "db", "scope": "db-1")"),
                           object("db-1-leader", "", R"("renewTime": "2026-01-01T12:00:00.5+00:00")")};
  std::vector<std::string> found;
  for (const Identity& each : find_clusters(inventory))
    found.push_back(fmt::format("{} {} {}", each.scope, each.store, each.selector()));
  EXPECT_THAT(found,
              ElementsAre("citus configmaps group=0,scope=citus", "citus configmaps group=1,scope=citus",
                          "db endpoints app=db,scope=db", "db-1 configmaps scope=db-1", "stray  "));
}

TEST(Discovery, KnowsMissingPodsAndThoseThatWouldNotComeBack) {
  json::array pods = {patroni_pod("db-1", ""), patroni_pod("db-3", ""), object("pooler", "", "")};
  for (json::value& pod : pods) {
    put(pod, "/metadata/ownerReferences/0",
        {{"apiVersion", "apps/v1"}, {"kind", "StatefulSet"}, {"name", "db"}, {"controller", true}});
  }
  const json::value set =
      parse_json(R"({"metadata": {"name": "db"}, "spec": {"replicas": 2, "ordinals": {"start": 1}}})");
  std::vector<std::string> found;
  for (const Member& member : find_members(pods, one(set)))
    found.push_back(
        fmt::format("{} {} {}", member.name, !member.pod.is_null(), !member.stateful_set.is_null()));
  EXPECT_THAT(found, ElementsAre("db-1 true true", "db-2 false true", "db-3 true false"));
}

TEST(Webhook, IsChangingWhileAnOldPodMayAnswer) {
  const auto with_old_pod = [](std::string_view pointer, const json::value& value) {
    json::value old = object("old", R"("pod-template-hash": "1")", "");
    put(old, pointer, value);
    return is_changing({object("new", R"("pod-template-hash": "2")", ""), old}, kNoon);
  };
  EXPECT_TRUE(with_old_pod("/status/phase", "Running"));
  EXPECT_TRUE(with_old_pod("/metadata/deletionTimestamp", "2026-01-01T12:00:20Z"));
  EXPECT_FALSE(with_old_pod("/metadata/deletionTimestamp", kJustNow));
  EXPECT_FALSE(with_old_pod("/status/phase", "Failed"));
  EXPECT_FALSE(with_old_pod("/metadata/namespace", "another"));
  EXPECT_FALSE(with_old_pod("/metadata/labels/pod-template-hash", "2"));
}

TEST(Trial, EndsAtTheFirstSignOfFailure) {
  const auto judge = [](std::string_view status, bool must_run = true, Duration age = 1s) {
    const json::value pod =
        parse_json(fmt::format(R"({{"spec": {{"nodeName": "n"}}, "status": {{{}}}}})", status));
    const Trial trial = judge_trial(pod, must_run, age, 1min);
    return trial.ended ? trial.fault : "going";
  };
  const auto in_state = [&](std::string_view state) {
    return judge(fmt::format(R"("containerStatuses": [{{"name": "trial", "state": {{{}}}}}])", state));
  };
  EXPECT_EQ(in_state(R"("waiting": {"reason": "ContainerCreating"})"), "going");
  EXPECT_EQ(in_state(R"("terminated": {"exitCode": 0})"), "");
  EXPECT_THAT(in_state(R"("terminated": {"exitCode": 126})"), HasSubstr("exit code 126"));
  EXPECT_THAT(in_state(R"("waiting": {"reason": "ErrImagePull"})"), HasSubstr("ErrImagePull"));
  EXPECT_THAT(judge(R"("phase": "Failed", "message": "OutOfpods")"), HasSubstr("OutOfpods"));
  EXPECT_THAT(judge("", true, 2min), HasSubstr("within 60s"));
  EXPECT_EQ(judge("", false), "");
}

TEST(Summary, ShowsThePlanAndFailsForASkippedCluster) {
  const Scene fresh("", "a:1", 2);
  Summary summary{.clusters = {make_entry(fresh.cluster.identity, fresh.plan()),
                               make_entry(fresh.cluster.identity, Scene("a:1", "a:1").plan())}};
  EXPECT_EQ(
      plan_text(summary, {}),
      "ns/db\n  replace db-1 (it has no agent)\n  switch over from db-0\n  replace db-0 (it has no agent)\n\n"
      "2 clusters: 1 up to date, 1 to change.\n2 pods to replace, 1 switchover, 0 containers to upgrade in "
      "place.\n");
  EXPECT_EQ(exit_code(summary), 0);
  summary.clusters.push_back(make_entry(fresh.cluster.identity, {.obstacle = "red \x1b[31m"}));
  EXPECT_EQ(exit_code(summary), 1);
  EXPECT_THAT(outcome_text(summary, {}), HasSubstr("ns/db: red \\x1b[31m"));
  EXPECT_EQ(to_json(summary).at_pointer("/clusters/2/result"), "skipped");
}

}  // namespace
}  // namespace hush::rollout
