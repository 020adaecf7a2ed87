// The mirror and the feed: what Patroni is shown, and what that asks of the API server.

#include "sidecar/machines/rig.hpp"

namespace hush::machines {
namespace {

using test::status_at;
using testing::HasSubstr;
using testing::IsEmpty;
using Watching = Rig;

TEST_F(Watching, APositionIsAnEventAndEndsNoWatch) {
  hear(offer(5));
  EXPECT_THAT(events(), HasSubstr(R"(xlog_location\":5)"));
  wait(1h);
  EXPECT_THAT(take<act::EndWatch>(), IsEmpty());
  EXPECT_THAT(take<act::ListPods>(), IsEmpty());
}

TEST_F(Watching, GoesOnWhileTheListForADoubtIsRefused) {
  patronictl();
  for (int attempt = 0; attempt < 10; ++attempt) {
    refuse_list();
    wait(5s);
  }
  EXPECT_THAT(logged, HasSubstr("cannot check the cluster's pods, so the open watch goes on: 429"));
  EXPECT_EQ(state(), "mirror_down");
  EXPECT_EQ(absorb(2), "passed");
  applied(2);
  announce(peer);
  EXPECT_THAT(events(), HasSubstr("db-1"));
  EXPECT_THAT(take<act::CloseWatch>(), IsEmpty());

  const auto old = watch;
  answer_list();
  EXPECT_EQ(the<act::CloseWatch>().watch, old);
  EXPECT_THAT(take<act::EndWatch>(), IsEmpty());
}

TEST_F(Watching, ASlowListServesAllDoubtsAboutTheWatch) {
  patronictl();
  wait(2s);
  patronictl();
  answer_list();
  wait(1min);
  EXPECT_THAT(take<act::ListPods>(), IsEmpty());
}

TEST_F(Watching, OnlyAClientThatHasClosedItsWatchWaitsForTheList) {
  close_watch(kPatroni);
  tell([&](Turn& turn) { machine->feed.list_wanted(turn, 2, selector); });
  EXPECT_EQ(fate(), "waiting");
  peer.status = status_at(7);
  store(peer);
  answer_list();
  EXPECT_THAT(*the<act::Answer>().json, HasSubstr(R"(xlog_location\":7)"));
}

TEST_F(Watching, AListThatHangsIsNotWaitedForLongerThanPatroniWould) {
  close_watch(kPatroni);
  tell([&](Turn& turn) { machine->feed.list_wanted(turn, 2, selector); });
  wait(3s);
  EXPECT_TRUE(the<act::Answer>().json);
}

TEST_F(Watching, IsResumedWithoutAList) {
  wait(1min);
  end_watch();
  refuse_list();
  open_watch();
  wait(1min);
  EXPECT_TRUE(machine->mirror.live());
  EXPECT_THAT(take<act::EndWatch>(), IsEmpty());
}

TEST_F(Watching, EndsOnceItIsLostAndComesBackOnceAListCanBeAnswered) {
  wait(1min);
  end_watch(true);
  refuse_list();
  EXPECT_EQ(the<act::EndWatch>().watch, kPatroni);
  tell([&](Turn& turn) { machine->feed.list_wanted(turn, 2, selector); });
  EXPECT_EQ(fate(), "passed");
  tell([&](Turn&) { EXPECT_FALSE(machine->feed.watch_wanted(2, selector, {version})); });
  wait(1s);
  EXPECT_THAT(take<act::EndWatch>(), IsEmpty());
  answer_list();
  EXPECT_EQ(the<act::EndWatch>().watch, 2);
}

TEST_F(Watching, OneThatFollowsNoListOfOursIsEnded) {
  tell([&](Turn&) { machine->feed.watch_wanted(2, selector, {5}); });
  EXPECT_EQ(the<act::EndWatch>().watch, 2);
}

TEST_F(Watching, ARestoreIsNoticedByALowerVersionAndTheListIsTheTruth) {
  version = 50;
  peer.status = status_at(0);
  store(peer);
  patch(1, 2);
  applied(2);
  answer_list();
  EXPECT_EQ(shown("db-1"), status_at(0));
  EXPECT_THAT(logged, HasSubstr("restore of etcd"));
  EXPECT_THAT(take<act::EndWatch>(), IsEmpty());
}

TEST_F(Watching, AListThatBeganBeforeTheWatchBrokeCannotRuleOutARestore) {
  wait(1min);
  patronictl();
  end_watch();
  take<act::OpenWatch>();
  answer_list();
  EXPECT_EQ(take<act::ListPods>().size(), 1);
}

TEST_F(Watching, AnotherClustersPodsArePassed) {
  close_watch(kPatroni);
  answer_list();
  tell([&](Turn& turn) { machine->feed.list_wanted(turn, 2, {{"cluster-name", "other"}}); });
  EXPECT_EQ(fate(), "passed");
  EXPECT_EQ(machine->mirror.selector(), selector);
}

TEST_F(Watching, ObserveKeepsTheWatchAndDropsTheOverlay) {
  hear(offer(5));
  live.settings.mode = Mode::observe;
  tell();
  EXPECT_EQ(verdict, Verdict::not_showing);
  EXPECT_EQ(shown("db-1"), status_at(5)) << "the peer gets time to write its pod";
  wait(3s);
  EXPECT_EQ(shown("db-1"), status_at(1));
  EXPECT_THAT(take<act::EndWatch>(), IsEmpty());
}

TEST_F(Watching, ASelectorThatPatronictlBroughtGoesWithIt) {
  const Labels other;
  ASSERT_TRUE(model::matches(other, machine->mirror.self().labels));
  tell([&](Turn& turn) { machine->feed.list_wanted(turn, 2, other); });
  EXPECT_EQ(fate(), "passed");
  tell([&](Turn&) { EXPECT_FALSE(machine->feed.watch_wanted(2, other, {version})); });
  wait(1min);
  EXPECT_EQ(machine->mirror.selector(), selector);

  tell([&](Turn& turn) { machine->feed.watch_over(turn, kPatroni, false); });
  wait(2s);
  tell();
  EXPECT_EQ(machine->mirror.selector(), other);
  EXPECT_THAT(take<act::EndWatch>(), IsEmpty());
  answer_list();
  EXPECT_EQ(the<act::EndWatch>().watch, 2);
}

TEST_F(Watching, AListThatOnlyTheAgentCannotUseIsSeldomRepeated) {
  patronictl();
  for (const auto setback : {Mirror::Setback::too_large, Mirror::Setback::unreadable}) {
    const auto list = the<act::ListPods>().list;
    tell([&](Turn& turn) { machine->mirror.list_failed(turn, list, "no use", setback); });
    wait(299s);
    EXPECT_THAT(take<act::ListPods>(), IsEmpty());
    wait(80s);
  }
  answer_list();
}

}  // namespace
}  // namespace hush::machines
