// The annotation is true or silent.

#include "sidecar/machines/rig.hpp"

namespace hush::machines {
namespace {

using Annotation = Rig;

std::string bare_status() {
  return model::without_positions(test::status_at(1));
}

TEST_F(Annotation, LosesItsPositionsOnceAndEveryEventStillHasThem) {
  absorb(5);
  wait(2s);
  EXPECT_TRUE(take<act::WriteStatus>().empty()) << "another real change may follow in the next loop";
  events();
  wait(1s);
  EXPECT_EQ(apply_own_write(), bare_status());
  EXPECT_THAT(events(), testing::HasSubstr(R"(xlog_location\":5)"));
  EXPECT_EQ(sent.content, (StatusUpdate{test::status_at(5), hash_of(bare_status())}));

  wait(1h);
  EXPECT_EQ(absorb(6), "absorbed");
  EXPECT_TRUE(take<act::WriteStatus>().empty());
  EXPECT_EQ(state(), "hushed");
}

TEST_F(Annotation, OfAnIdleMemberLosesThemToo) {
  settle();
  EXPECT_EQ(own.status, bare_status());
  EXPECT_EQ(shown("db-0"), test::status_at(1));
}

TEST_F(Annotation, ARealChangeCostsOneWriteHoweverSlowItIs) {
  settle();
  const auto whole = test::status_at(5, "replica", 2);
  patch(5, 2);
  EXPECT_EQ(sent.content, (StatusUpdate{whole, hash_of(model::without_positions(whole))}));
  confirm(Verdict::mismatch);
  wait(5s);
  EXPECT_EQ(apply_stripped(), model::without_positions(whole));
  EXPECT_EQ(shown("db-0"), whole);
  wait(500ms);
  confirm();
  wait(1h);
  EXPECT_TRUE(take<act::WriteStatus>().empty());
  EXPECT_EQ(state(), "hushed");
}

TEST_F(Annotation, TheEventOfARealChangeHasItsPositionsEvenBeforeTheReply) {
  settle();
  patch(5, 2);
  own.status = the<act::Answer>().status;
  announce(own);
  EXPECT_EQ(shown("db-0"), test::status_at(5, "replica", 2));
}

TEST_F(Annotation, ARealChangeThatIsRefusedWithoutItsPositionsGoesWholeNextTime) {
  settle();
  patch(5, 2);
  ended({.refused = true});
  EXPECT_EQ(sent.content, (StatusUpdate{test::status_at(1), hash_of(bare_status())}));
  patch(5, 2);
  EXPECT_EQ(the<act::Answer>().status, std::nullopt);
}

TEST_F(Annotation, ARealChangeGoesWholeWhileAPeerReadsTheAnnotation) {
  settle();
  lose_peer();
  wait(1s);
  apply_own_write();
  patch(5, 2);
  EXPECT_EQ(the<act::Answer>().status, std::nullopt);
}

TEST_F(Annotation, OfAnIdleMemberIsLeftAloneWhileTheWatchIsChecked) {
  settle();
  patronictl();
  wait(1min);
  answer_list();
  wait(1min);
  end_watch();
  open_watch();
  wait(1min);
  ASSERT_EQ(state(), "mirror_down");
  EXPECT_TRUE(take<act::WriteStatus>().empty());

  lose_peer();
  wait(1s);
  EXPECT_EQ(the<act::WriteStatus>().status, test::status_at(1));
}

TEST_F(Annotation, NorIsItWrittenWhilePatroniWaitsForAFreshList) {
  settle();
  close_watch(kPatroni);
  tell([&](Turn& turn) { machine->feed.list_wanted(turn, 2, selector); });
  wait(3s);
  tell([&](Turn&) { machine->feed.watch_wanted(2, selector, machine->mirror.version()); });
  wait(1min);
  EXPECT_TRUE(take<act::WriteStatus>().empty());
}

TEST_F(Annotation, NorForAPatronictlBesideAPatroniThatHasStopped) {
  probed();
  settle();
  close_watch(kPatroni);
  answer_list();
  wait(10s);
  probed(BypassDetector::Probe::port_closed);
  ASSERT_EQ(apply_own_write(), test::status_at(1));
  wait(1min);

  patronictl();
  wait(1min);
  EXPECT_TRUE(take<act::WriteStatus>().empty());
}

TEST_F(Annotation, APeerKeepsShowingThePositionsThatItLoses) {
  hear(offer(5));
  peer.status = bare_status();
  announce(peer);
  EXPECT_EQ(shown("db-1"), test::status_at(5));
  EXPECT_EQ(verdict, Verdict::confirmed);
}

TEST_F(Annotation, IsRefreshedForAsLongAsThePositionsCannotBeRemoved) {
  wait(3s);
  the<act::WriteStatus>();
  ended({.refused = true}, kOwnWrite);
  wait(250ms);
  the<act::WriteStatus>();
  ended({test::pod(own)}, kOwnWrite);  // as if a webhook had put them back
  EXPECT_TRUE(take<act::WriteStatus>().empty());
  wait(300ms);
  EXPECT_EQ(absorb(5), "passed");
}

TEST_F(Annotation, ItsRemovalHoldsBackNoRealChange) {
  wait(3s);
  the<act::WriteStatus>();
  patch(2, 2);
  EXPECT_EQ(fate(), "passed");
}

TEST_F(Annotation, GetsTheLastStatusWhenAbsorbingStopsButNotBesideAWriteThatItCouldUndo) {
  absorb(5);
  lose_peer();
  wait(1s);
  const auto write = the<act::WriteStatus>();
  EXPECT_EQ(write.status, test::status_at(5));
  EXPECT_EQ(write.precondition.number, own.version);

  patch(1);
  EXPECT_EQ(fate(), "waiting");
  applied(5, kOwnWrite);
  EXPECT_EQ(fate(), "passed");
}

TEST_F(Annotation, KeepsItsPositionsWithPodRefreshAndGetsThemBack) {
  settle();
  live.settings.pod_refresh = 1h;
  EXPECT_EQ(absorb(5), "passed");
  applied(5);
  confirm();
  wait(1min);
  EXPECT_EQ(absorb(6), "absorbed");
  EXPECT_TRUE(take<act::WriteStatus>().empty());
}

TEST_F(Annotation, ANewWorkerDoesNotOfferItsOldPositionsAsNews) {
  machine.emplace(test::pod(own), live, now);
  tell([&](Turn& turn) { machine->mirror.follow(turn, selector); });
  answer_list();
  probed(BypassDetector::Probe::port_closed);
  tell([&](Turn& turn) { machine->feed.list_wanted(turn, 1, selector); });
  tell([&](Turn&) { machine->feed.watch_wanted(kPatroni, selector, {version}); });
  probed(BypassDetector::Probe::failed);
  tell([&](Turn& turn) { machine->links.connected(turn, kLink); });
  confirm();
  wait(1min);
  ASSERT_EQ(state(), "hushed");
  EXPECT_TRUE(take<act::WriteStatus>().empty());
  EXPECT_EQ(absorb(5), "passed");
}

}  // namespace
}  // namespace hush::machines
