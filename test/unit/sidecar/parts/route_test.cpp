#include "sidecar/gate/route.hpp"

#include <gtest/gtest.h>

namespace hush::gate {
namespace {

constexpr Caller kPatroni{.patroni = true, .own_token = true};

Route route_of(std::string method, const std::string& target, net::Headers headers = {},
               Caller caller = kPatroni) {
  return route({.method = std::move(method),
                .target = "/api/v1/namespaces/" + target,
                .headers = std::move(headers),
                .keep_alive = true},
               caller, "ns", "db-0");
}

bool passed(const Route& chosen) {
  return std::holds_alternative<Pass>(chosen);
}

TEST(Route, TheLeaderLockIsAlwaysPassed) {
  for (const auto* method : {"GET", "PATCH", "PUT", "POST", "DELETE"}) {
    for (const auto* target : {"ns/endpoints/db", "ns/configmaps/db-leader",
                               "ns/endpoints?labelSelector=a%3Db", "ns/endpoints/db-0"}) {
      EXPECT_TRUE(passed(route_of(method, target))) << method << " " << target;
    }
  }
}

TEST(Route, PatronisListAndWatchAreRecognised) {
  EXPECT_EQ(std::get<ListPods>(route_of("GET", "ns/pods?labelSelector=a%3Db%2Cc%2Fd%3De")).selector,
            (model::Labels{{"a", "b"}, {"c/d", "e"}}));
  EXPECT_EQ(std::get<WatchPods>(route_of("GET", "ns/pods?labelSelector=a%3Db&watch=True&resourceVersion=42"))
                .version.number,
            42);
}

TEST(Route, AnyOtherReadIsPassed) {
  for (const auto* target :
       {"ns/pods", "other/pods?labelSelector=a%3Db", "ns/pods?labelSelector=a%3Db&limit=1",
        "ns/pods?labelSelector=a", "ns/pods?labelSelector=a%3Db&watch=True",
        "ns/pods?labelSelector=a%3Db&labelSelector=c%3Dd", "ns/pods/db-0", "ns/pods?%zz"}) {
    EXPECT_TRUE(passed(route_of("GET", target))) << target;
  }
  const std::string list = "ns/pods?labelSelector=a%3Db";
  EXPECT_TRUE(passed(route_of("GET", list, {}, {.patroni = false, .own_token = true})));
  EXPECT_TRUE(passed(route_of("GET", list, {}, {.patroni = true, .own_token = false})));
  EXPECT_TRUE(passed(route_of("GET", list, {{"accept", "application/vnd.kubernetes.protobuf"}})));
  EXPECT_TRUE(passed(route_of("GET", list, {{"Impersonate-User", "other"}})));
}

TEST(Route, OnlyPatroniIsRefusedTheApiServersAddresses) {
  EXPECT_TRUE(std::holds_alternative<FindApiServers>(route_of("GET", "default/endpoints/kubernetes")));
  EXPECT_TRUE(
      passed(route_of("GET", "default/endpoints/kubernetes", {}, {.patroni = false, .own_token = true})));
}

TEST(Route, OnlyAMergeOfThePodItselfIsPlain) {
  const auto plain = [](const char* method, const char* target, const std::string& type) {
    return std::get<WriteOwnPod>(
               route_of(method, target, {{"Content-Type", "application/" + type + "+json"}}))
        .plain_merge;
  };
  EXPECT_TRUE(plain("PATCH", "ns/pods/db-0", "strategic-merge-patch"));
  EXPECT_TRUE(plain("PATCH", "ns/pods/db-0", "merge-patch"));
  EXPECT_FALSE(plain("PATCH", "ns/pods/db-0", "json-patch"));
  EXPECT_FALSE(plain("PUT", "ns/pods/db-0", "merge-patch"));
  EXPECT_FALSE(plain("PATCH", "ns/pods/db-0/status", "merge-patch"));
  EXPECT_FALSE(plain("PATCH", "ns/pods/db-0?dryRun=All", "merge-patch"));
  EXPECT_TRUE(passed(route_of("PATCH", "ns/pods/db-1")));
}

}  // namespace
}  // namespace hush::gate
