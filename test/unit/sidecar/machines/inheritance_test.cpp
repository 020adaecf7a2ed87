#include "sidecar/machines/rig.hpp"

namespace hush::machines {
namespace {

// Position 5 was absorbed over position 1, and then the worker was replaced.
class Inheritance : public Rig {
 protected:
  Inheritance() { absorb(5); }

  void replace_worker() {
    const auto unwritten = machine->absorber.unwritten();
    machine.emplace(test::pod(own), live, now);
    machine->absorber.inherit(unwritten.value());
    tell([&](Turn& turn) { machine->mirror.follow(turn, selector); });
    answer_list();
    tell([&](Turn& turn) { machine->links.connected(turn, kLink); });
    confirm();
  }
  void patroni_comes_back() {
    probed();
    tell([&](Turn& turn) { machine->feed.list_wanted(turn, 1, selector); });
    tell([&](Turn&) { machine->feed.watch_wanted(kPatroni, selector, {version}); });
    wait(1s);
    the<act::AskPatroni>();
    tell([&](Turn& turn) { machine->witness.proof(turn, true); });
  }
};

TEST_F(Inheritance, IsOfferedAtOnceAndPassedOnToTheNextWorker) {
  for (int worker = 0; worker < 2; ++worker) {
    sent = {};
    replace_worker();
    EXPECT_EQ(sent.claim, offer(5));
  }
  EXPECT_TRUE(take<act::WriteStatus>().empty());
}

TEST_F(Inheritance, IsRefusedIfThePodWasWrittenMeanwhile) {
  own.status = test::status_at(6);
  store(own);
  replace_worker();
  EXPECT_FALSE(machine->absorber.unwritten());
}

TEST_F(Inheritance, ReachesThePodIfPatroniIsSilent) {
  replace_worker();
  probed(Witness::Probe::failed);
  EXPECT_EQ(the<act::WriteStatus>().status, test::status_at(5));
  applied(5, kOwnWrite);
  wait(1h);
  EXPECT_FALSE(machine->absorber.unwritten());
  EXPECT_TRUE(take<act::WriteStatus>().empty());
}

TEST_F(Inheritance, ReachesThePodIfPatroniAnswersButSendsNoStatus) {
  replace_worker();
  probed();
  wait(5s);
  EXPECT_TRUE(take<act::WriteStatus>().empty());
  wait(1s);
  EXPECT_EQ(the<act::WriteStatus>().status, test::status_at(5));
}

TEST_F(Inheritance, CostsNoWriteIfPatronisNextStatusIsAbsorbed) {
  replace_worker();
  patroni_comes_back();
  EXPECT_EQ(absorb(6), "absorbed");
  wait(1h);
  EXPECT_EQ(machine->absorber.unwritten(), offer(6));
  EXPECT_TRUE(take<act::WriteStatus>().empty());
}

TEST_F(Inheritance, EndsWithAWriteThatLeavesTheAnnotationAsItIs) {
  replace_worker();
  patch(1);
  ASSERT_EQ(fate(), "passed");
  applied(1);
  EXPECT_FALSE(machine->absorber.unwritten());
}

TEST_F(Inheritance, EndsWithAWritePastTheGate) {
  replace_worker();
  own.status = test::status_at(6);
  announce(own);
  EXPECT_FALSE(machine->absorber.unwritten());
}

}  // namespace
}  // namespace hush::machines
