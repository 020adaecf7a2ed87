// The absorber, the links and the receiver: what becomes of a patch, and what the peers are told.

#include "sidecar/machines/rig.hpp"

namespace hush::machines {
namespace {

using test::status_at;
using testing::HasSubstr;
using testing::IsEmpty;
using Absorbing = Rig;
using Absence = Rig;
using Receiving = Rig;

TEST_F(Absorbing, WaitsUntilThePeerHasConfirmedThisVeryOffer) {
  patch(2);
  EXPECT_EQ(sent.content, offer(2));
  tell([&](Turn& turn) { machine->links.answered(turn, kLink, sent.sequence - 1, Verdict::confirmed); });
  EXPECT_EQ(fate(), "waiting");
  confirm();
  EXPECT_EQ(fate(), "absorbed");
  EXPECT_THAT(events(), HasSubstr(R"(xlog_location\":2)"));
}

struct Changing : Absorbing {
  std::string report_as_primary(std::uint64_t position) {
    return report_status(status_at(position, "master"));
  }

  std::string report_status(const std::string& status) {
    const PodWrite write{true, true, model::parse_patch(test::patch_json(status), "ns", "db-0")};
    tell([&](Turn& turn) { machine->absorber.consider(turn, ++request, write); });
    confirm();
    const auto answer = the<act::Answer>();
    const auto* outcome = answer.json ? "absorbed" : "passed";
    if (!answer.json) {
      own.status = answer.status.value_or(status);
      ended({store(own)});
      confirm();
    }
    return outcome;
  }
};

TEST_F(Changing, APromotedMemberIsQuietAtOnce) {
  EXPECT_EQ(report_as_primary(2), "passed");
  EXPECT_EQ(report_as_primary(3), "absorbed");
}

TEST_F(Changing, AMemberWhoseOperatorWaitsForAnEventGivesItALateWrite) {
  live.settings.pass_after_change = 3s;
  EXPECT_EQ(report_as_primary(2), "passed");
  wait(1s);
  EXPECT_EQ(report_as_primary(3), "passed");
  wait(2100ms);
  EXPECT_EQ(report_as_primary(4), "absorbed");
  wait(500ms);
  EXPECT_EQ(the<act::WriteStatus>().status, model::without_positions(status_at(3, "master")));
}

TEST_F(Changing, WithPodRefreshThatLateWriteIsAPatch) {
  live.settings.pass_after_change = 3s;
  live.settings.pod_refresh = 1h;
  EXPECT_EQ(report_as_primary(2), "passed");
  wait(10s);
  EXPECT_EQ(report_as_primary(3), "passed");
  EXPECT_EQ(report_as_primary(4), "absorbed");
}

TEST_F(Changing, ThatOperatorGetsAnotherEventAfterAChangeOfStateButNotOfTimeline) {
  live.settings.pass_after_change = 3s;
  EXPECT_EQ(report_status(status_at(2, "replica", 2)), "passed");
  EXPECT_EQ(report_status(status_at(3, "replica", 2)), "absorbed");
  EXPECT_EQ(report_status(R"({"state":"starting","role":"replica","xlog_location":4})"), "passed");
  EXPECT_EQ(report_status(R"({"state":"starting","role":"replica","xlog_location":5})"), "passed");
}

TEST_F(Absorbing, DoesNotCallAMirrorDownThatIsMakingItsFirstList) {
  machine.emplace(test::pod({.uid = "db-0"}), live, now);
  tell([&](Turn& turn) { machine->feed.list_wanted(turn, 1, selector); });
  wait(2s);
  EXPECT_EQ(state(), "starting");
  refuse_list();
  EXPECT_EQ(state(), "mirror_down");
}

TEST_F(Absorbing, PassesAfterASecondAndNamesTheVerdict) {
  patch(2);
  confirm(Verdict::mismatch);
  wait(1s);
  EXPECT_EQ(fate(), "passed");
  wait(1s);
  EXPECT_THAT(logged, HasSubstr("not absorbing (peer_refused): db-1 "));
  EXPECT_EQ(machine->absorber.not_hushed()->verdict, "mismatch");
  applied(2);
  patch(3);
  EXPECT_EQ(fate(), "passed") << "it is not waited for again";
}

TEST_F(Absorbing, WithdrawsAfterAWriteThatChangesNothing) {
  absorb(5);
  patch(1);
  EXPECT_EQ(fate(), "passed");
  EXPECT_EQ(sent.content, offer(5));
  applied(1);
  EXPECT_EQ(shown("db-0"), status_at(1));
  EXPECT_EQ(sent.content, StatusUpdate{.from = {own.version}});
}

TEST_F(Absorbing, KeepsTheLastPositionOnShowWhenAWriteIsRefused) {
  absorb(5);
  patch(6);
  wait(1s);
  ended({.refused = true});
  EXPECT_EQ(shown("db-0"), status_at(5));
  EXPECT_EQ(sent.content, offer(5));
}

TEST_F(Absorbing, NothingBesideAWrite) {
  patch(1, 2);
  EXPECT_EQ(absorb(2), "waiting");
  wait(1s);
  EXPECT_EQ(fate(), "passed");
}

TEST_F(Absorbing, NothingUntilThePodHasBeenReadAfterEachLostWrite) {
  for (int write = 0; write < 2; ++write) {
    patch(1, 2);
    ended({});
  }
  EXPECT_EQ(absorb(2), "waiting");
  for (const auto* expected : {"waiting", "absorbed"}) {
    EXPECT_EQ(the<act::ReadPod>().name, "db-0");
    tell([&](Turn& turn) { machine->mirror.pod_read(turn, test::pod(own)); });
    confirm();
    EXPECT_EQ(fate(), expected);
  }
  EXPECT_THAT(take<act::ListPods>(), IsEmpty());
}

TEST_F(Absorbing, ANewWorkerLeavesTheLastOfferOnShowUntilPatroniHasHadItsSay) {
  machine.emplace(test::pod(own), live, now);
  tell([&](Turn& turn) { machine->mirror.follow(turn, selector); });
  answer_list();
  tell([&](Turn& turn) { machine->links.connected(turn, kLink); });
  wait(1h);
  EXPECT_EQ(sent.content, StatusUpdate{.from = kNever});
  probed();
  wait(6s);
  EXPECT_EQ(sent.content, StatusUpdate{.from = {own.version}});
}

TEST_F(Absorbing, ANewWorkerDoesNotTakePatronictlForAPatroniThatIsContent) {
  machine.emplace(test::pod(own), live, now);
  tell([&](Turn& turn) { machine->mirror.follow(turn, selector); });
  answer_list();
  tell([&](Turn& turn) { machine->feed.list_wanted(turn, 99, selector); });
  tell([&](Turn&) { machine->feed.watch_wanted(99, selector, {version}); });
  ASSERT_TRUE(machine->bypass.watching());
  tell([&](Turn& turn) { machine->links.connected(turn, kLink); });
  for (const auto outcome : {BypassDetector::Probe::failed, BypassDetector::Probe::port_closed}) {
    probed(outcome);
    wait(1h);
    EXPECT_EQ(sent.content, StatusUpdate{.from = kNever});
  }
}

TEST_F(Absence, TakesAPodThatIsNotReadyAnAgentThatIsGoneAndAStatusThatStandsStill) {
  lose_peer();
  wait(1min);
  EXPECT_EQ(state(), "peer_unreachable");
  peer.ready = false;
  peer.status = status_at(2);
  announce(peer);
  wait(5s);
  EXPECT_EQ(state(), "peer_unreachable");
  wait(1s);
  EXPECT_EQ(state(), "hushed");
  EXPECT_THAT(logged, HasSubstr("db-1 is absent"));
  EXPECT_TRUE(machine->links.peers().at(0).absent);
}

TEST_F(Absence, CostsNoWriteAndNorDoesATerminatingPod) {
  lose_peer();
  peer.ready = false;
  announce(peer);
  wait(10s);
  apply_own_write();
  for (const bool terminating : {false, true}) {
    peer.ready = terminating;
    peer.terminating = terminating;
    announce(peer);
    wait(10s);
    for (unsigned loop = 0; loop < 180; ++loop) {
      EXPECT_EQ(absorb(request), "absorbed");
      wait(2s);
    }
    EXPECT_THAT(take<act::WriteStatus>(), IsEmpty());
  }
}

TEST_F(Absence, AMemberThatIsNotWaitedForDropsOffersThatMayBeStale) {
  hear(offer(5));
  peer.status = model::without_positions(status_at(1));
  announce(peer);
  tell([&](Turn&) { machine->receiver.closed(kLink); });
  wait(1min);
  EXPECT_EQ(shown("db-1"), status_at(5)) << "while it is Ready, the peer would have written its pod";
  own.ready = false;
  announce(own);
  wait(2s);
  EXPECT_EQ(shown("db-1"), peer.status);
}

TEST_F(Absence, EndsWhenThePodIsReadyAgain) {
  lose_peer();
  peer.ready = false;
  announce(peer);
  wait(10s);
  apply_own_write();
  EXPECT_EQ(absorb(5), "absorbed");
  peer.ready = true;
  announce(peer);
  EXPECT_EQ(the<act::RedialLink>().link, kLink);
  EXPECT_EQ(absorb(6), "passed");
}

TEST_F(Receiving, AStrangerIsNotReadAndIsSentAway) {
  hear(offer(5), 2, "another key");
  EXPECT_THAT(take<act::Admit>(), IsEmpty());
  EXPECT_EQ(verdict, std::nullopt);
  EXPECT_EQ(shown("db-1"), status_at(1));
  wait(kIntroduction);
  EXPECT_EQ(the<act::Dismiss>().sender, 2);
  EXPECT_THAT(take<act::ReadPod>(), IsEmpty());
}

TEST_F(Receiving, AKeyMayComeBeforeItsAnnouncementAndTheOldOneThenCountsNoMore) {
  hear(offer(2));
  take<act::Admit>();
  tell([&](Turn& turn) { machine->receiver.connected(turn, 2, "new key"); });
  wait(2s);
  peer.key = "new key";
  announce(peer);
  EXPECT_EQ(the<act::Admit>().sender, 2);

  hear(offer(5));
  EXPECT_EQ(shown("db-1"), status_at(2));
  wait(kIntroduction);
  EXPECT_EQ(take<act::Dismiss>().at(0).sender, kLink);
}

TEST_F(Receiving, AnAgentThatKnowsNoPodsRefusesWithoutReading) {
  machine.emplace(test::pod(own), live, now);
  hear(offer(5));
  wait(1h);
  EXPECT_EQ(the<act::SendVerdict>().sequence, kAnySequence);
  EXPECT_EQ(verdict, Verdict::not_showing);
  EXPECT_THAT(take<act::Admit>(), IsEmpty());
  EXPECT_THAT(take<act::Dismiss>(), IsEmpty());
}

TEST_F(Receiving, AnOfferThatDoesNotFitHasThePodReadAndASilentWatchReplaced) {
  peer.status = status_at(3);
  store(peer);
  hear(offer(5, 3));
  EXPECT_EQ(verdict, Verdict::mismatch);
  wait(500ms);
  EXPECT_EQ(the<act::ReadPod>().name, "db-1");
  tell([&](Turn& turn) { machine->mirror.pod_read(turn, test::pod(peer)); });
  EXPECT_EQ(verdict, Verdict::confirmed);
  EXPECT_EQ(take<act::ListPods>().size(), 1);
}

TEST_F(Receiving, AnOfferDoesNotComeBackWithTheAnnotation) {
  hear(offer(5));
  for (const auto position : {6U, 1U}) {
    peer.status = status_at(position);
    announce(peer);
  }
  EXPECT_EQ(shown("db-1"), status_at(1));
  EXPECT_EQ(verdict, Verdict::mismatch);
}

TEST_F(Receiving, AWithdrawalLiftsTheOfferAndAnOlderLinkCannotBringItBack) {
  hear(offer(5), 2);
  hear({.from = {peer.version}}, 2);
  EXPECT_EQ(shown("db-1"), status_at(1));
  hear(offer(5), 1);
  EXPECT_EQ(shown("db-1"), status_at(1));
  EXPECT_EQ(the<act::Dismiss>().sender, 1);
}

}  // namespace
}  // namespace hush::machines
