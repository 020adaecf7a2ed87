#include "model/absorb.hpp"

#include <gtest/gtest.h>

#include "model/status.hpp"
#include "support/pods.hpp"

namespace hush::model {
namespace {

using test::patch_json;
using test::status_at;

std::string verdict(const std::string& before, const std::string& patch, bool plain_merge = true,
                    bool own_token = true) {
  const auto reason = why_no_candidate({plain_merge, own_token, parse_patch(patch, "ns", "db-0")},
                                       test::pod({.status = before}), before);
  return std::string(reason ? name(*reason) : "candidate");
}

TEST(AbsorbRule, OnlyPositionsMayChangeAndOnlyForwards) {
  const std::string before =
      R"({"role":"replica","xlog_location":20,"replay_lsn":10,"receive_lsn":20,"tags":{"a":1}})";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"candidate", before},
      {"candidate",
       R"({"role":"replica","xlog_location":30,"replay_lsn":30,"receive_lsn":30,"tags":{"a":1}})"},
      {"candidate",
       R"({"role":"replica","xlog_location":20,"replay_lsn":11,"receive_lsn":20,"tags":{"a":1}})"},
      {"candidate",
       R"({"role":"replica","xlog_location":18446744073709551615,"replay_lsn":10,"receive_lsn":20,"tags":{"a":1}})"},
      {"backwards",
       R"({"role":"replica","xlog_location":19,"replay_lsn":10,"receive_lsn":20,"tags":{"a":1}})"},
      {"backwards",
       R"({"role":"replica","xlog_location":30,"replay_lsn":9,"receive_lsn":30,"tags":{"a":1}})"},
      {"backwards",
       R"({"role":"replica","xlog_location":30,"replay_lsn":30,"receive_lsn":19,"tags":{"a":1}})"},
      {"changed", R"({"role":"primary","xlog_location":30,"replay_lsn":30,"receive_lsn":30,"tags":{"a":1}})"},
      {"changed", R"({"role":"replica","xlog_location":30,"replay_lsn":30,"receive_lsn":30,"tags":{"a":2}})"},
      {"changed",
       R"({"role":"replica","xlog_location":30,"replay_lsn":30,"receive_lsn":30,"tags":{"a":1},"new":null})"},
      {"changed", R"({"role":"replica","xlog_location":30,"replay_lsn":30,"tags":{"a":1}})"},
      {"unreadable",
       R"({"role":"replica","xlog_location":"30","replay_lsn":30,"receive_lsn":30,"tags":{"a":1}})"},
      {"unreadable",
       R"({"role":"replica","xlog_location":-1,"replay_lsn":30,"receive_lsn":30,"tags":{"a":1}})"},
      // As in Patroni, the last of two values counts.
      {"backwards",
       R"({"role":"replica","xlog_location":30,"replay_lsn":30,"receive_lsn":30,"tags":{"a":1},"xlog_location":1})"},
      {"candidate",
       R"({"tags":{"a":1},"receive_lsn":30,"replay_lsn":30,"xlog_location":30,"role":"replica"})"},
      {"unreadable", R"({"role":"replica",)"},
      {"unreadable", "{\"tags\":" + std::string(2000, '[') + std::string(2000, ']') + "}"},
      {"unreadable", ""},
  };
  for (const auto& [expected, after] : cases)
    EXPECT_EQ(verdict(before, patch_json(after)), expected) << after;
}

TEST(AbsorbRule, ABareStatusIsCompactKeepsItsOrderAndTakesAnyPosition) {
  const std::string whole =
      R"({"state":"running","xlog_location":9,"role":"primary","replay_lsn":8,"tags":{"b":1,"replay_lsn":2}})";
  const auto bare = without_positions(whole);
  EXPECT_EQ(bare, R"({"state":"running","role":"primary","tags":{"b":1,"replay_lsn":2}})");
  EXPECT_EQ(verdict(bare, patch_json(whole)), "candidate");
  EXPECT_EQ(verdict(whole, patch_json(bare)), "changed");
  EXPECT_EQ(verdict(R"({"tags":{"a":1,"b":2}})", patch_json(R"({"tags":{"b":2,"a":1}})")), "candidate");

  EXPECT_TRUE(lost_only_positions(whole, bare));
  EXPECT_FALSE(lost_only_positions(bare, bare));
  EXPECT_FALSE(lost_only_positions(whole, R"({"state":"stopped"})"));
}

TEST(AbsorbRule, ATagNamedLikeAPositionIsNoPosition) {
  EXPECT_EQ(verdict(R"({"tags":{"xlog_location":1}})", patch_json(R"({"tags":{"xlog_location":2}})")),
            "changed");
}

TEST(AbsorbRule, LabelsMustStayAsTheyAre) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"candidate", ""},
      {"candidate", R"("role":"replica","bootstrapping":null)"},
      {"changed", R"("role":"primary")"},
      {"changed", R"("role":null)"},
      {"changed", R"("new":"")"},
      {"unsupported", R"("$patch":"replace")"},
      {"unsupported", R"("role":1)"},
  };
  for (const auto& [expected, labels] : cases)
    EXPECT_EQ(verdict(status_at(1), patch_json(status_at(2), labels)), expected) << labels;
}

TEST(AbsorbRule, APatchThatDoesAnythingElseIsPassed) {
  const auto annotations = R"("annotations":{"status":)" + test::json_string(status_at(2));
  EXPECT_EQ(verdict(status_at(1), R"({"metadata":{)" + annotations + "}}}"), "candidate");
  for (const auto* ending : {R"(},"resourceVersion":"1"}})", R"(},"uid":"uid"}})", R"(},"name":"db-1"}})",
                             R"(},"namespace":"other"}})", R"(},"labels":null}})", R"(,"other":"x"}}})",
                             R"(}},"spec":{}})", R"(}}} trailing)"}) {
    EXPECT_EQ(verdict(status_at(1), R"({"metadata":{)" + annotations + ending), "unsupported") << ending;
  }
  for (const auto* body : {"", "[]", "{}", R"({"metadata":{"annotations":{"status":null}}})"}) {
    EXPECT_EQ(verdict(status_at(1), body), "unsupported") << body;
  }
}

TEST(AbsorbRule, TheRequestMustBePlainAndThePodsOwn) {
  EXPECT_EQ(verdict(status_at(1), patch_json(status_at(2)), false, true), "unsupported");
  EXPECT_EQ(verdict(status_at(1), patch_json(status_at(2)), true, false), "token");
}

TEST(AbsorbRule, TheFirstStatusIsWritten) {
  EXPECT_EQ(
      why_no_candidate({true, true, parse_patch(patch_json(status_at(1)), "ns", "db-0")}, test::pod({}), ""),
      PassReason::changed);
}

TEST(AbsorbRule, BackwardsIsJudgedAgainstWhatIsShownNotAgainstTheAnnotation) {
  const PodWrite write{true, true, parse_patch(patch_json(status_at(5)), "ns", "db-0")};
  EXPECT_EQ(why_no_candidate(write, test::pod({.status = status_at(1)}), status_at(9)),
            PassReason::backwards);
}

}  // namespace
}  // namespace hush::model
