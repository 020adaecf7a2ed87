#include "tools/churn/tracker.hpp"

#include <string>

#include <gmock/gmock.h>
#include <malloc.h>

#include "tools/churn/report.hpp"

namespace hush::churn {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
namespace json = boost::json;

class Tracking : public testing::Test {
 protected:
  // A new version of an object with one field, last written by `manager`. An empty value removes the field.
  void write(Seconds now, const std::string& manager, const std::string& value,
             const std::string& name = "a") {
    const std::string version = std::to_string(++version_);
    json::object metadata{{"name", name}, {"uid", uid_}, {"resourceVersion", version}};
    json::object fields;
    if (!value.empty()) {
      metadata["managedFields"].emplace_array().push_back(
          json::object{{"manager", manager}, {"time", version}});
      fields[field_] = value;
    }
    tracker_.observe({{"metadata", metadata}, {section_, fields}}, now);
  }

  Report report(Seconds now) const { return make_report(tracker_, "things", now); }

  Tracker tracker_{1s, false};
  std::string uid_ = "1";
  std::string section_ = "spec";
  std::string field_ = "size";
  int version_ = 0;
};

TEST_F(Tracking, OneWriteInTenSecondsSpoilsOneReadInTen) {
  for (int i = 0; i <= 6; ++i) write(i * 10s, "m", std::to_string(i));
  const ObjectReport object = report(60s).objects.at(0);
  EXPECT_DOUBLE_EQ(object.writes_per_minute, 6);
  EXPECT_DOUBLE_EQ(object.conflict_chance, 0.1);
  EXPECT_THAT(report(60s).findings, IsEmpty());
}

TEST_F(Tracking, ABurstSpoilsLittleMoreThanOneWriteDoes) {
  write(0s, "m", "start");
  for (int i = 0; i < 6; ++i) write(30s + i * 100ms, "m", std::to_string(i));
  EXPECT_NEAR(report(60s).objects.at(0).conflict_chance, 1.5 / 60, 1e-9);
}

TEST_F(Tracking, TwoManagersThatUndoEachOtherFight) {
  write(0s, "argo", "1");
  for (int i = 1; i <= 2; ++i) {
    write(i * 10s, "cron", "time " + std::to_string(i));
    write(i * 10s + 1s, "argo", "1");
  }
  const Finding finding = report(60s).findings.at(0);
  EXPECT_EQ(finding.pattern, Pattern::fight);
  EXPECT_THAT(finding.managers, ElementsAre("argo", "cron"));
  EXPECT_THAT(finding.fields, ElementsAre("spec.size"));
}

TEST_F(Tracking, AHalfHourlyFlipIsAPatternFromItsSecondTime) {
  write(0s, "operator", "1");
  write(30min, "operator", "2");
  write(30min + 1s, "operator", "1");
  EXPECT_THAT(report(45min).findings, IsEmpty());
  write(60min, "operator", "2");
  EXPECT_EQ(report(2h).findings.at(0).pattern, Pattern::self_undo);
}

TEST_F(Tracking, ARemoverThatLeavesNoNameIsNotMistakenForTheSetter) {
  for (int i = 0; i < 5; ++i) write(i * 1s, "setter", i % 2 == 0 ? "on" : "");
  const Finding finding = report(5s).findings.at(0);
  EXPECT_EQ(finding.pattern, Pattern::set_and_removed);
  EXPECT_THAT(finding.managers, ElementsAre("setter"));
}

TEST_F(Tracking, FlipsWithNoManagerOnRecordBlameNobody) {
  for (int i = 0; i < 4; ++i) write(i * 1s, "", i % 2 == 0 ? "a" : "b");
  EXPECT_EQ(report(4s).findings.at(0).pattern, Pattern::flip_by_unknown);
}

TEST_F(Tracking, AStatusMayGoBackAndForthButNotHaveTwoWriters) {
  section_ = "status";
  for (int i = 0; i < 6; ++i) write(i * 1s, "kubelet", i % 2 == 0 ? "ready" : "unready");
  EXPECT_THAT(report(6s).findings, IsEmpty());
  write(7s, "other", "a");
  write(8s, "other", "b");
  EXPECT_EQ(report(9s).findings.at(0).pattern, Pattern::shared_status);
}

TEST_F(Tracking, AListAfterAGapCountsWhatChangedAndWhatWent) {
  const json::value still{{"metadata", {{"name", "still"}, {"resourceVersion", "0"}}}};
  tracker_.begin_list();
  tracker_.observe(still, 0s);
  write(0s, "m", "1", "changed");
  write(0s, "m", "1", "gone");
  tracker_.end_list(0s);
  tracker_.begin_list();
  tracker_.observe(still, 9s);
  write(9s, "m", "2", "changed");
  tracker_.end_list(9s);
  EXPECT_EQ(tracker_.writes(), 1U);
  EXPECT_EQ(tracker_.live_objects(), 2U);
  EXPECT_THAT(to_text(report(10s), {.top = 20}, {}), HasSubstr("The watch had 1 gap."));
}

TEST_F(Tracking, ASuccessorWithTheSameNameIsNeitherAWriteNorAFlip) {
  for (int i = 0; i < 4; ++i) {
    uid_ = std::to_string(i);
    write(i * 10s, "m", "new");
    write(i * 10s + 1s, "m", "ready");
  }
  EXPECT_EQ(tracker_.writes(), 4U);
  EXPECT_THAT(report(60s).findings, IsEmpty());
}

TEST_F(Tracking, MemoryStaysFlatWhileNamesFieldsAndManagersNeverRepeat) {
  const auto run = [this](int from, int to) {
    for (int i = from; i < to; ++i) {
      const std::string id = std::to_string(i);
      field_ = "field-" + id;
      write(i * 1s, "manager-" + id, id, "lasting");
      write(i * 1s, "m", "1", "job-" + id);
      write(i * 1s, "m", "2", "job-" + id);
      tracker_.remove("job-" + id, i * 1s);
    }
    return mallinfo2().uordblks;
  };
  const std::size_t early = run(0, 1000);
  EXPECT_LE(run(1000, 3000), early + early / 10);
  EXPECT_LE(tracker_.objects().size(), 2 * Tracker::kMaxDeleted);
  EXPECT_EQ(tracker_.objects().at("lasting").history->fields().size(), History::kMaxFields);
}

TEST_F(Tracking, TheTableShowsTheBusiestAndCountsTheRest) {
  for (int i = 0; i <= 3; ++i) write(i * 10s, "one\x1b[2J", std::to_string(i), "busy");
  for (int i = 0; i <= 1; ++i) write(i * 10s, "m", std::to_string(i), "calm");
  EXPECT_THAT(to_text(report(60s), {.top = 1}, {}),
              HasSubstr("OBJECT   WRITES/MIN   CONFLICT   MANAGER      FIELD\n"
                        "busy            3.0         5%   one\\x1b[2J   spec.size\n"
                        "and 1 more"));
}

}  // namespace
}  // namespace hush::churn
