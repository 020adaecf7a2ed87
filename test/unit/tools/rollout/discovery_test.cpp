#include "tools/rollout/injection.hpp"
#include "tools/rollout/scene.hpp"

namespace hush::rollout {
namespace {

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

TEST(Discovery, FindsPodsInWhichPatroniHasNeverRun) {
  Inventory inventory;
  for (const std::string name : {"new", "old"}) {
    json::value pod =
        object(name + "-0", fmt::format(R"("scope": "{}", "patroni-hush/agent": "true")", name), "");
    put(pod, "/metadata/ownerReferences/0",
        {{"apiVersion", "apps/v1"}, {"kind", "StatefulSet"}, {"name", name}, {"controller", true}});
    inventory.pods.push_back(pod);
    put(inventory.stateful_sets.emplace_back(object(name, "", "")), "/spec/selector/matchLabels/scope",
        json::string(name));
  }
  inventory.endpoints = one(config("old-config", R"("scope": "old")"));
  std::vector<std::string> found;
  for (const Identity& each : find_clusters(inventory))
    found.push_back(fmt::format("{} {} {}", each.store, each.selector(), each.stateful_sets.at(0)));
  EXPECT_THAT(found, ElementsAre(" scope=new new", "endpoints scope=old old"));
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

}  // namespace
}  // namespace hush::rollout
