#include "sidecar/rules/members.hpp"

#include <gmock/gmock.h>

#include "support/pods.hpp"

namespace hush::rules {
namespace {

using test::pod;
using testing::HasSubstr;
using testing::Not;

// db-0 has the annotation "written" at version 10, and "absorbed" is laid over it.
class Overlay : public testing::Test {
 protected:
  Overlay() {
    members.replace({pod({.version = 10, .status = "written"}), pod({.name = "db-1", .version = 5})}, {10});
    members.lay(*members.find("db-0"), "absorbed");
  }

  std::string shown() const { return *parse_pod(members.pod_json(*members.find("db-0")))->status; }

  Members members;
};

TEST_F(Overlay, IsInListsAndEventsWithTheRealVersions) {
  EXPECT_THAT(members.list_json(), testing::AllOf(HasSubstr("absorbed"), Not(HasSubstr("written")),
                                                  HasSubstr(R"("metadata":{"resourceVersion":"10"})")));
  EXPECT_THAT(members.event_json("MODIFIED", *members.find("db-0")),
              testing::AllOf(HasSubstr("absorbed"), HasSubstr(R"("resourceVersion":"10")")));
}

TEST_F(Overlay, OutlivesAChangeToTheRestOfThePodAndANewList) {
  EXPECT_TRUE(members.update(pod({.version = 11, .status = "written", .labels = ""})));
  members.replace({pod({.version = 12, .status = "written"})}, {20});
  EXPECT_EQ(shown(), "absorbed");
}

TEST_F(Overlay, EndsWhenTheAnnotationChangesAndDoesNotComeBackWithIt) {
  members.update(pod({.version = 11, .status = "other"}));
  EXPECT_EQ(shown(), "other");
  members.update(pod({.version = 12, .status = "written"}));
  EXPECT_EQ(shown(), "written");
}

TEST_F(Overlay, IsNotInheritedByANewPodOfTheSameName) {
  members.replace({pod({.version = 11, .status = "written", .uid = "new"})}, {11});
  EXPECT_EQ(shown(), "written");
}

TEST_F(Overlay, IsLiftedOnlyOnceTheMirrorHasTheWrite) {
  members.lift("db-0", {12});
  members.update(pod({.version = 11, .status = "written"}));
  EXPECT_EQ(shown(), "absorbed");
  members.update(pod({.version = 12, .status = "written"}));
  EXPECT_EQ(shown(), "written");
}

TEST_F(Overlay, CallsForARelistOnlyWhenItChanges) {
  const auto edition = members.overlay_edition();
  members.lay(*members.find("db-0"), "absorbed");
  members.lift("db-1");
  EXPECT_EQ(members.overlay_edition(), edition);
  members.lay(*members.find("db-0"), "further");
  EXPECT_EQ(members.overlay_edition(), edition + 1);
  members.lift("db-0", {10});
  EXPECT_EQ(members.overlay_edition(), edition + 2);
  EXPECT_EQ(shown(), "written");
}

TEST_F(Overlay, KnowsWhenEveryMemberHasReportedAgain) {
  members.update(pod({.name = "db-1", .version = 11, .status = "written"}));
  const auto edition = members.overlay_edition();
  members.lay(*members.find("db-1"), "absorbed");
  EXPECT_FALSE(members.all_laid_since(edition));
  members.lay(*members.find("db-0"), "further");
  EXPECT_TRUE(members.all_laid_since(edition));
}

TEST_F(Overlay, AMergedReplyIsNotUndoneByALaggingWatchOrList) {
  EXPECT_TRUE(members.merge(pod({.version = 13, .status = "replied"})));
  EXPECT_FALSE(members.update(pod({.version = 11, .status = "older"})));
  members.replace({pod({.version = 12, .status = "older"})}, {12});
  EXPECT_EQ(shown(), "replied");
}

TEST_F(Overlay, AReplyNeverAddsAPod) {
  EXPECT_FALSE(members.merge(pod({.name = "db-2", .version = 13})));
  EXPECT_FALSE(members.merge(pod({.version = 13, .uid = "new"})));
  EXPECT_EQ(members.pods().size(), 2);
}

TEST_F(Overlay, AWatchCatchesUpUnlessItMissedARemoval) {
  EXPECT_EQ(members.events_since({10}), "");
  EXPECT_FALSE(members.events_since({9}));
  EXPECT_FALSE(members.events_since({11}));

  members.update(pod({.name = "db-1", .version = 11}));
  EXPECT_THAT(*members.events_since({10}), testing::AllOf(HasSubstr("db-1"), Not(HasSubstr("db-0"))));

  EXPECT_TRUE(members.remove(pod({.name = "db-1", .version = 12})));
  EXPECT_FALSE(members.events_since({11}));
  EXPECT_EQ(members.events_since({12}), "");
}

}  // namespace
}  // namespace hush::rules
