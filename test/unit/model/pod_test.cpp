#include "model/pod.hpp"

#include <gmock/gmock.h>

#include "support/pods.hpp"

namespace hush::model {
namespace {

TEST(Pod, TheOverlayChangesNoOtherByte) {
  const std::string before =
      R"({"kind":"Pod", "spec":{"status":"x"},"metadata":{"labels":{"status":"y"},"annotations":{"status" : )";
  const std::string after = R"( ,"z":"\u003c"},"name":"a","uid":"u","resourceVersion":"7"}})";
  const auto pod = parse_pod(before + R"("{\"old\":\"\u00e9\"}")" + after);
  ASSERT_TRUE(pod);
  EXPECT_EQ(pod->status, R"({"old":"é"})");
  EXPECT_EQ(pod->json_with("\"new\"\n"), before + R"("\"new\"\n")" + after);
}

TEST(Pod, AListItemIsToldWhatItIs) {
  const auto pod = test::pod({.status = "old"});
  EXPECT_THAT(pod.json, testing::StartsWith(R"({"kind":"Pod","apiVersion":"v1","metadata")"));
  EXPECT_EQ(parse_pod(pod.json_with("new"))->status, "new");
}

TEST(Pod, APeerHasAStatusAndIsNeitherTerminatingNorFinished) {
  const auto is_member = [](const std::string& metadata, const std::string& phase) {
    return parse_pod(R"({"metadata":{"name":"a","uid":"u","resourceVersion":"1",)" + metadata +
                     R"(},"status":{"phase":")" + phase + "\"}}")
        ->is_member();
  };
  const std::string status = R"("annotations":{"status":"{}"})";
  EXPECT_TRUE(is_member(status, "Running"));
  EXPECT_TRUE(is_member(status + R"(,"deletionTimestamp":null)", "Pending"));
  EXPECT_FALSE(is_member(R"("annotations":{})", "Running"));
  EXPECT_FALSE(is_member(status + R"(,"deletionTimestamp":"2026-01-01T00:00:00Z")", "Running"));
  EXPECT_FALSE(is_member(status, "Failed"));
  EXPECT_FALSE(is_member(status, "Succeeded"));
}

TEST(Pod, OtherThingsAreNoPods) {
  for (const auto* json : {"", "[]", "{}", R"({"metadata":{"name":"a","uid":"u","resourceVersion":"x"}})",
                           R"({"kind":"Table","metadata":{"name":"a","uid":"u","resourceVersion":"1"}})",
                           R"({"metadata":{"name":)"}) {
    EXPECT_FALSE(parse_pod(json)) << json;
  }
}

TEST(Selector, OnlyPlainEqualitiesAreUnderstood) {
  EXPECT_EQ(parse_selector("b=2,a/x=1,c="), (Labels{{"a/x", "1"}, {"b", "2"}, {"c", ""}}));
  for (const auto* text : {"", "a", "a!=1", "a==1", "a in (1)", "a=1,", "=1", "a=1,a=2"})
    EXPECT_FALSE(parse_selector(text)) << text;
}

TEST(Selector, MatchesAPodThatHasAllOfIt) {
  EXPECT_TRUE(matches({{"a", "1"}}, {{"a", "1"}, {"b", "2"}}));
  EXPECT_FALSE(matches({{"a", "1"}, {"b", "3"}}, {{"a", "1"}, {"b", "2"}}));
  EXPECT_FALSE(matches({{"a", "1"}, {"c", ""}}, {{"a", "1"}}));
}

TEST(Pod, LosesItsManagedFieldsWhereverTheyStand) {
  const std::string fields = R"("managedFields":[{"fieldsV1":{"f:status":{},"k:{\"a\":1}":{}}}])";
  const std::string rest = R"("name":"a","uid":"b","resourceVersion":"1")";
  for (const auto& metadata : {fmt::format("{},{}", fields, rest), fmt::format("{},{}", rest, fields)})
    EXPECT_EQ(parse_pod(R"({"kind":"Pod","metadata":{)" + metadata + "}}")->json,
              R"({"kind":"Pod","metadata":{)" + rest + "}}");
}

TEST(Pod, KeepsOfItsSpecWhatPatroniReads) {
  const std::string head =
      R"({"kind":"Pod","metadata":{"name":"a","uid":"b","resourceVersion":"1"},"spec":{)";
  EXPECT_EQ(
      parse_pod(head + R"("volumes":[],"containers":[{"name":"x"}],"nodeName":"n","hostname":"h"}})")->json,
      head + R"("nodeName":"n","hostname":"h"}})");
}

TEST(Pod, IsReadyOnlyIfThatConditionHolds) {
  EXPECT_TRUE(test::pod({}).ready);
  EXPECT_FALSE(test::pod({.ready = false}).ready);
}

}  // namespace
}  // namespace hush::model
