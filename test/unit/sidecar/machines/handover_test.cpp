// The supervisor's decisions. sidecar/relay tests them on real sockets, and the simulation among other
// faults.

#include "sidecar/machines/handover.hpp"

#include <gtest/gtest.h>

#include "sidecar/machines/pause_detector.hpp"
#include "sidecar/machines/restarts.hpp"

namespace hush::machines {
namespace {

class Supervising : public testing::Test {
 protected:
  using State = Handover::State;

  Supervising() { step(5s); }

  // Replaces the worker if it is told to.
  State step(Duration later = 0s) {
    for (const auto delay : {Duration(), later}) {
      Turn turn{clock += delay};
      orders = machine.step(turn, facts);
      if (!orders.replace_worker) continue;
      facts.worker_port = orders.worker_gets_port ? facts.port : 0;
      facts.worker = {.serving = orders.worker_gets_port, .mode = facts.worker.mode};
    }
    return machine.state();
  }

  State reject(std::uint64_t times) {
    facts.worker.rejections += times;
    return step();
  }

  Instant clock{1h};
  Handover machine{Handover::Role::supervisor, {}};
  Handover::Facts facts{.port = 7,
                        .has_fallback = true,
                        .ca_installed = true,
                        .worker_port = 7,
                        .worker = {.serving = true, .mode = Mode::hush}};
  Handover::Orders orders;
};

TEST_F(Supervising, StepsAsideForRepeatedRejectionsAndRemembersIt) {
  EXPECT_EQ(reject(2), State::serving);
  EXPECT_EQ(reject(1), State::aside);
  EXPECT_TRUE(orders.accept && orders.untrusted && !orders.hand_over && !orders.worker_gets_port);
  EXPECT_EQ(Handover(Handover::Role::supervisor, machine.memory()).state(), State::aside);
}

TEST_F(Supervising, RejectionsBesideAPatroniThatTrustsTheGateAreForgotten) {
  facts.worker.patroni_connected = true;
  EXPECT_EQ(reject(100), State::serving);
  facts.worker.patroni_connected = false;
  EXPECT_EQ(step(2s), State::serving);
}

TEST_F(Supervising, RejectionsThatComeSlowlyDoNotAddUp) {
  for (int each = 0; each < 10; ++each) {
    EXPECT_EQ(reject(1), State::serving);
    step(3s);
  }
}

TEST_F(Supervising, TriesTheGateAgainOnlyOnceNoPatroniRuns) {
  reject(3);
  facts.relay_in_use = true;
  EXPECT_EQ(step(1h), State::aside);
  facts.relay_in_use = false;
  EXPECT_EQ(step(1h), State::aside) << "it may have gone to the API servers' own addresses";

  facts.worker.patroni_stopped = true;
  EXPECT_EQ(step(), State::serving);
  EXPECT_TRUE(orders.untrusted);
  facts.worker.patroni_connected = true;
  step();
  EXPECT_FALSE(orders.untrusted || machine.memory().untrusted);
}

TEST_F(Supervising, AStrangerThatNeverComesBackLeavesNoTrace) {
  reject(3);
  facts.worker.patroni_stopped = true;
  step(2s);
  EXPECT_EQ(step(), State::serving);
  EXPECT_FALSE(orders.untrusted);
}

TEST_F(Supervising, ClosesThePortOnlyOnceListsWork) {
  facts.worker.mode = Mode::off;
  EXPECT_EQ(step(1min), State::serving);
  EXPECT_TRUE(orders.wants_lists);
  facts.worker.listed_until = clock + 2s;
  EXPECT_EQ(step(), State::off);
  EXPECT_EQ(orders.port, Handover::Orders::Port::close);
}

TEST_F(Supervising, TheModeRelayTakesThePortFromTheWorkerOnceListsWorkAndGivesItBack) {
  facts.worker.mode = Mode::relay;
  facts.worker.patroni_connected = true;
  EXPECT_EQ(step(1min), State::serving) << "a first Patroni starts at the gate";
  facts.worker.patroni_reported = true;
  EXPECT_EQ(step(1min), State::relaying);
  EXPECT_TRUE(orders.accept && orders.retire_worker && orders.wants_lists && !orders.replace_worker);

  facts.worker.listed_until = clock + 2s;
  EXPECT_EQ(step(1h), State::relaying);
  EXPECT_EQ(facts.worker_port, 0U);
  EXPECT_EQ(orders.port, Handover::Orders::Port::open);

  facts.relay_in_use = true;
  facts.worker.mode = Mode::hush;
  EXPECT_EQ(step(), State::handing_over);
}

TEST_F(Supervising, AWorkerWithAFaultKeepsItsConnectionsUntilListsWork) {
  facts.worker.patroni_connected = facts.relay_in_use = true;
  facts.worker.health = Health::faulty;
  EXPECT_EQ(step(1h), State::relaying);
  EXPECT_TRUE(orders.accept && orders.wants_lists && !orders.replace_worker);
  facts.worker.listed_until = clock + 2s;
  step();
  EXPECT_EQ(facts.worker.health, Health::well);
}

TEST_F(Supervising, OneWithoutDescriptorsKeepsThemUntilPatroniNeedsAnother) {
  facts.worker.patroni_connected = true;
  facts.worker.health = Health::out_of_descriptors;
  EXPECT_EQ(step(1h), State::relaying);
  EXPECT_FALSE(orders.replace_worker);
  facts.relay_in_use = true;
  step();
  EXPECT_EQ(facts.worker.health, Health::well);
}

class Pausing : public testing::Test {
 protected:
  using State = PauseDetector::State;

  Pausing() { detector.heard(start, 3s); }

  State at(Duration time, Duration worker_alive_for = {}) {
    Turn turn{start + time};
    const auto state = detector.check(turn, start + worker_alive_for);
    wake = turn.wake;
    return state;
  }

  Instant start{1h};
  Instant wake;
  PauseDetector detector;
};

TEST_F(Pausing, SilenceComesWhenTheHeartbeatWasPromisedAndTheCutAfterTimeToThaw) {
  EXPECT_EQ(at(0s), State::alive);
  EXPECT_EQ(at(2750ms), State::overdue);
  EXPECT_EQ(wake, start + 3s);
  EXPECT_EQ(at(3s), State::silent);
  EXPECT_EQ(at(3399ms), State::silent);
  EXPECT_EQ(at(3400ms), State::paused);
  EXPECT_EQ(wake, Instant::max());
}

TEST_F(Pausing, AnObserverThatStoodStillItselfConcludesNothing) {
  EXPECT_EQ(at(1h), State::overdue);
  EXPECT_EQ(at(1h + 100ms), State::overdue);
}

TEST_F(Pausing, AWorkerVouchesForItsContainer) {
  for (Duration time = 3s; time < 1min; time += 1s) EXPECT_EQ(at(time, time + 2s), State::alive);
  at(2min);
  EXPECT_EQ(at(3min), State::silent);
}

TEST(Restarts, RestOnlyForACauseThatLasts) {
  using Ending = Restarts::Ending;
  Restarts history;
  for (int each = 0; each < 100; ++each) EXPECT_FALSE(history.must_rest(Ending::killed, 1s));
  for (int each = 0; each < 100; ++each) EXPECT_FALSE(history.must_rest(Ending::out_of_memory, 1h));
  EXPECT_TRUE(history.must_rest(Ending::out_of_memory, 1s));
  EXPECT_TRUE(history.must_rest(Ending::out_of_memory, 1s));
  for (int each = 0; each < 4; ++each) EXPECT_FALSE(history.must_rest(Ending::crashed, 1s));
  EXPECT_TRUE(history.must_rest(Ending::crashed, 1s));
  EXPECT_TRUE(history.must_rest(Ending::hung, 2s));
  EXPECT_FALSE(history.must_rest(Ending::hung, 1min));
}

}  // namespace
}  // namespace hush::machines
