// Whether the Patroni daemon is known to see the overlay.

#include "sidecar/machines/rig.hpp"

namespace hush::machines {
namespace {

using test::status_at;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using Proving = Rig;

TEST_F(Proving, AWatchDoesNotClearAMemberThatWritesPastTheGate) {
  hear(offer(5));
  for (const auto position : {2U, 3U}) {
    own.status = status_at(position);
    announce(own);
    probed();
    wait(2s);
  }
  EXPECT_EQ(state(), "bypassed");
  EXPECT_THAT(take<act::AskPatroni>(), IsEmpty());

  wait(1min);
  the<act::AskPatroni>();
  tell([&](Turn& turn) { machine->bypass.proof(turn, false); });
  EXPECT_EQ(verdict, Verdict::not_showing);

  wait(2s);
  const auto value = the<act::AskPatroni>().value;
  EXPECT_THAT(events(), HasSubstr(value));
  tell([&](Turn& turn) { machine->bypass.proof(turn, true); });
  EXPECT_EQ(verdict, Verdict::confirmed);
  EXPECT_THAT(events(), testing::AllOf(HasSubstr("db-0"), Not(HasSubstr(kProofTag))));
}

TEST_F(Proving, ANewWorkerTakesNothingForGrantedAndCallsNoRelayABypass) {
  machine.emplace(test::pod(own), live, now);
  tell([&](Turn& turn) { machine->mirror.follow(turn, selector); });
  answer_list();
  hear(offer(5));
  EXPECT_EQ(verdict, Verdict::not_showing);

  live.relayed = true;
  for (int loop = 0; loop < 10; ++loop) {
    probed();
    wait(2s);
  }
  EXPECT_EQ(state(), "starting");
  probed(BypassDetector::Probe::port_closed);
  EXPECT_EQ(verdict, Verdict::confirmed);
}

TEST_F(Proving, WritesThatTheSpareRelayedDuringAPauseAreNoBypass) {
  const auto written_past_gate = [&](unsigned position) {
    own.status = status_at(position);
    announce(own);
  };
  // The worker reads the events that have piled up before it hears from the spare.
  for (const auto position : {2U, 3U, 4U}) written_past_gate(position);
  EXPECT_EQ(machine->bypass.why_not_showing(), Reason::starting);

  live.relayed = true;
  wait(2s);
  tell();
  // The spare's last write is announced after it has handed over.
  live.relayed = false;
  written_past_gate(5);
  EXPECT_EQ(machine->bypass.why_not_showing(), Reason::starting);

  wait(2s);
  written_past_gate(6);
  EXPECT_EQ(machine->bypass.why_not_showing(), Reason::bypassed);
  live.relayed = true;
  tell();
  EXPECT_EQ(machine->bypass.why_not_showing(), Reason::bypassed)
      << "a relayed patronictl does not undo what is known";
}

TEST_F(Proving, APatroniThatAnswersButDoesNotWatchIsBypassed) {
  hear(offer(5));
  close_watch(kPatroni);
  answer_list();
  wait(5s);
  EXPECT_EQ(verdict, Verdict::confirmed) << "one that is not running gets the overlay with its first list";
  probed();
  probed();
  EXPECT_EQ(verdict, Verdict::not_showing);
  EXPECT_EQ(state(), "bypassed");
}

TEST_F(Proving, WithoutTheRestApiTheDaemonsOwnWriteAndALongWatchHaveToDo) {
  probed(BypassDetector::Probe::failed);
  own.status = status_at(2);
  announce(own);
  hear(offer(5));
  patch(3);
  wait(9s);
  EXPECT_EQ(verdict, Verdict::not_showing);
  wait(1s);
  EXPECT_EQ(verdict, Verdict::confirmed);
}

// The daemon's writes come through the gate, and its watch does not.
struct Split : Rig, testing::WithParamInterface<BypassDetector::Probe> {
  Split() {
    machine.emplace(test::pod(own), live, now);
    tell([&](Turn& turn) { machine->mirror.follow(turn, selector); });
    answer_list();
    loops(5);
  }

  void loops(int count) {
    for (int loop = 0; loop < count; ++loop) {
      patch(++position);
      applied(position);
      probed(GetParam());
      wait(2s);
    }
  }

  void open_patronictl() {
    tell([&](Turn& turn) { machine->feed.list_wanted(turn, 99, selector); });
    tell([&](Turn&) { machine->feed.watch_wanted(99, selector, machine->mirror.version()); });
  }

  std::uint64_t position = 1;
};
INSTANTIATE_TEST_SUITE_P(WithoutRestApi, Split,
                         testing::Values(BypassDetector::Probe::failed, BypassDetector::Probe::port_closed));

TEST_P(Split, NeitherPatronictlNorAnIdleSpellIsProof) {
  open_patronictl();
  loops(1);
  EXPECT_EQ(machine->bypass.why_not_showing(), Reason::bypassed);
  close_watch(99);
  wait(1min);
  probed(GetParam());
  EXPECT_EQ(machine->bypass.why_not_showing(), Reason::bypassed);
}

TEST_P(Split, APatronictlThatStaysMisleadsOnlyForAsLong) {
  open_patronictl();
  loops(10);
  close_watch(99);
  loops(5);
  EXPECT_EQ(machine->bypass.why_not_showing(), Reason::bypassed);
}

TEST_F(Proving, AnotherStoreTakesPatronisOwnAnswer) {
  machine.emplace(test::pod({}), live, now);
  tell();
  wait(1h);
  EXPECT_EQ(state(), "starting");
  live.relayed = true;
  probed();
  EXPECT_EQ(state(), "starting");
  live.relayed = false;
  probed();
  EXPECT_EQ(state(), "other_store");
}

TEST_F(Proving, OffIsDoneOnlyOutOfPatronisPath) {
  live.settings.mode = Mode::off;
  EXPECT_EQ(machine->bypass.why_not_showing(), Reason::switching_off);
  live.in_path = false;
  EXPECT_EQ(machine->bypass.why_not_showing(), Reason::off);
}

}  // namespace
}  // namespace hush::machines
