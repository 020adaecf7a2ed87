#include "tools/snapshot/scene.hpp"

namespace hush::snapshot {
namespace {

using testing::ElementsAre;

json::value object(std::string_view name, std::string_view labels, std::string_view annotations) {
  return parse_json(
      fmt::format(R"({{"metadata": {{"name": "{}", "labels": {{{}}}, "annotations": {{{}}}}}}})", name,
                  labels, annotations));
}

json::value patroni_pod(std::string_view name, std::string_view labels) {
  return object(name, labels,
                fmt::format(R"("status": "{{\"api_url\": \"http://{}:8008/patroni\"}}")", name));
}

json::value config_key(std::string_view name, std::string_view labels) {
  return object(name, labels, R"("initialize": "1")");
}

// "scope store member member", with a question mark for a member that has no pod.
std::vector<std::string> clusters_in(const Objects& objects) {
  Snapshot snapshot;
  discover(objects, built_in_presets(), kNow, snapshot);
  std::vector<std::string> found;
  for (const Cluster& cluster : snapshot.clusters) {
    found.push_back(cluster.identity.scope + " " + cluster.identity.store);
    for (const Member& member : cluster.members) found.back() += " " + member.name + (member.pod ? "" : "?");
  }
  return found;
}

TEST(Discover, TellsClustersAndCitusGroupsApart) {
  const json::array pods{patroni_pod("a-0", R"("app": "db", "scope": "db")"),
                         patroni_pod("b-0", R"("app": "db", "scope": "db-1")"),
                         patroni_pod("c-0", R"("scope": "citus", "group": "0")"),
                         patroni_pod("d-0", R"("scope": "citus", "group": "1")"),
                         patroni_pod("e-0", R"("cluster-name": "x")")};
  const json::array endpoints{config_key("db-config", R"("app": "db", "scope": "db", "argo": "db")"),
                              config_key("db-1-config", R"("app": "db", "scope": "db-1")"),
                              config_key("gone-config", R"("scope": "gone")")};
  const json::array maps{config_key("citus-0-config", R"("scope": "citus", "group": "0")"),
                         config_key("citus-1-config", R"("scope": "citus", "group": "1")"),
                         config_key("db-1-config", R"("app": "db", "scope": "db-1")"),
                         object("db-1-leader", "", R"("renewTime": "2026-01-01T12:00:00.5+00:00")")};
  EXPECT_THAT(clusters_in({.pods = {pods.begin(), pods.end()},
                           .endpoints = {endpoints.begin(), endpoints.end()},
                           .config_maps = {maps.begin(), maps.end()}}),
              ElementsAre("citus configmaps c-0", "citus configmaps d-0", "db endpoints a-0",
                          "db-1 configmaps b-0", "x  e-0"));
}

TEST(Discover, MissesOnlyPodsOfADatabase) {
  json::value set = parse_json(R"({"metadata":{"name":"pg"},"spec":{"replicas":2,"ordinals":{"start":5},
      "template":{"spec":{"containers":[{"name":"patroni"}]}}}})");
  EXPECT_THAT(clusters_in({.stateful_sets = {set}}), ElementsAre("pg  pg-5? pg-6?"));
  set.at_pointer("/spec/template/spec/containers/0/name") = "web";
  EXPECT_THAT(clusters_in({.stateful_sets = {set}}), ElementsAre());
}

TEST(Discover, CountsAReportOnlyForThePodThatWroteIt) {
  Scene scene;
  EXPECT_TRUE(scene.facts().snapshot.clusters[0].members[1].report);
  scene.pod(1, R"({"metadata":{"creationTimestamp":"1970-01-01T01:59:30Z"}})");
  EXPECT_FALSE(scene.facts().snapshot.clusters[0].members[1].report);
}

}  // namespace
}  // namespace hush::snapshot
