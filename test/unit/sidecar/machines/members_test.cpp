#include "sidecar/machines/members.hpp"

#include <gmock/gmock.h>

#include "support/pods.hpp"

namespace hush::machines {
namespace {

using test::pod;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// db-0 has the annotation "written" at version 10, and "absorbed" is laid over it.
class Overlay : public testing::Test {
 protected:
  Overlay() {
    members.replace({pod({.version = 10, .status = "written"}), pod({.name = "db-1", .version = 5})}, {10},
                    false);
    members.lay(*members.find("db-0"), "absorbed");
  }

  std::string shown() const { return *model::parse_pod(members.pod_json(*members.find("db-0")))->status; }

  Members members;
};

TEST_F(Overlay, IsInListsWithTheRealVersionsAndInEventsWithNumberedOnes) {
  EXPECT_THAT(members.list_json({10}), testing::AllOf(HasSubstr("absorbed"), Not(HasSubstr("written")),
                                                      HasSubstr(R"("metadata":{"resourceVersion":"10"})")));
  EXPECT_THAT(
      members.events_since(2, false),
      ElementsAre(testing::AllOf(HasSubstr("absorbed"), HasSubstr(R"("resourceVersion":"100000000003")"))));
}

TEST_F(Overlay, OutlivesAChangeToTheRestOfThePodAndANewList) {
  members.update(pod({.version = 11, .status = "written", .labels = ""}));
  members.replace({pod({.version = 12, .status = "written"})}, {20}, false);
  EXPECT_EQ(shown(), "absorbed");
}

TEST_F(Overlay, EndsWhenTheAnnotationChangesAndDoesNotComeBackWithIt) {
  members.update(pod({.version = 11, .status = "other"}));
  EXPECT_EQ(shown(), "other");
  members.update(pod({.version = 12, .status = "written"}));
  EXPECT_EQ(shown(), "written");
}

TEST_F(Overlay, IsNotInheritedByANewPodOfTheSameName) {
  members.replace({pod({.version = 11, .status = "written", .uid = "new"})}, {11}, false);
  EXPECT_EQ(shown(), "written");
}

TEST_F(Overlay, IsLiftedOnlyOnceTheMirrorHasTheWrite) {
  members.lift("db-0", {12});
  members.update(pod({.version = 11, .status = "written"}));
  EXPECT_EQ(shown(), "absorbed");
  members.update(pod({.version = 12, .status = "written"}));
  EXPECT_EQ(shown(), "written");
}

TEST_F(Overlay, MakesOneEventForAPodHoweverOftenItHasChanged) {
  const auto generation = members.generation();
  members.lay(*members.find("db-0"), "absorbed");
  members.lift("db-1");
  EXPECT_THAT(members.events_since(generation, false), testing::IsEmpty());
  EXPECT_THAT(members.events_since(generation, true), ElementsAre(HasSubstr("absorbed")));
  members.lay(*members.find("db-0"), "further");
  members.lay(*members.find("db-0"), "furthest");
  EXPECT_THAT(members.events_since(generation, false), ElementsAre(HasSubstr("furthest")));
}

TEST_F(Overlay, EventsStillCountUpAfterARestore) {
  const auto generation = members.generation();
  members.replace({pod({.version = 7, .status = "older"})}, {8}, true);
  EXPECT_THAT(members.events_since(generation, false),
              ElementsAre(testing::AllOf(HasSubstr("older"), HasSubstr("\"100000000004\"")),
                          testing::AllOf(HasSubstr("DELETED"), HasSubstr("\"100000000005\""))));
}

TEST_F(Overlay, AMergedReplyIsNotUndoneByALaggingWatchOrList) {
  members.merge(pod({.version = 13, .status = "replied"}));
  members.update(pod({.version = 11, .status = "older"}));
  members.replace({pod({.version = 12, .status = "older"})}, {12}, false);
  EXPECT_EQ(shown(), "replied");
}

TEST_F(Overlay, AReplyNeverAddsAPod) {
  members.merge(pod({.name = "db-2", .version = 13}));
  members.merge(pod({.version = 13, .uid = "new"}));
  EXPECT_EQ(members.pods().size(), 2);
}

TEST_F(Overlay, ALateListDoesNotBringBackARemovedPod) {
  members.remove(pod({.name = "db-1", .version = 12}));
  members.replace({pod({.version = 10, .status = "written"}), pod({.name = "db-1", .version = 5})}, {11},
                  false);
  EXPECT_EQ(members.find("db-1"), nullptr);
}

TEST_F(Overlay, ForgetsRemovalsOnceThereAreVeryMany) {
  const auto generation = members.generation();
  for (std::uint64_t version = 20; version < 1100; ++version) {
    const auto passing = pod({.name = "job-" + std::to_string(version), .version = version});
    members.update(passing);
    const auto up_to_date = members.generation();
    members.remove(passing);
    ASSERT_TRUE(members.remembers(up_to_date));
  }
  EXPECT_FALSE(members.remembers(generation));
  EXPECT_LT(members.events_since(0, false).size(), 100);
}

}  // namespace
}  // namespace hush::machines
