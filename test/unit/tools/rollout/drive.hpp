#pragma once

#include "tools/rollout/scene.hpp"
#include "tools/rollout/sequencer.hpp"

namespace hush::rollout {

using Kind = Move::Kind;

// Drives a Sequencer as the runner does.
struct Drive : Scene {
  using Scene::Scene;

  Move decide() {
    const Move move = sequencer.decide(cluster, nullptr, now);
    return move.kind == Kind::dry_run ? sequencer.decide(cluster, &admissions, now) : move;
  }
  void renew_lock() {
    *cluster.lock->renewed += 10s;
    now += 10s;
  }
  // The move after a loop of Patroni's, and after a trial if one is due.
  Move next() {
    decide();
    renew_lock();
    Move move = decide();
    if (move.kind != Kind::try_node) return move;
    sequencer.tried(move.step, now);
    return decide();
  }
  Move act() {
    Move move = next();
    EXPECT_EQ(move.kind, Kind::act) << move.text;
    sequencer.acting(move, cluster);
    sequencer.acted(now);
    return move;
  }
  void recreate(std::size_t number, std::string_view image) {
    member(number).pod = pod_with(member(number).name, image);
    pod(number).uid = fmt::format("new-{}", number);
    admission(number).manifests.pod = manifest_with(image);
  }
  void promote(std::size_t number) {
    for (Member& each : cluster.members) each.noted->role = &each == &member(number) ? "primary" : "replica";
    cluster.lock->holder = member(number).name;
  }
  // Agrees to the plan for the cluster as it is now.
  void begin() { sequencer = Sequencer(goal, plan().steps, now); }

  Instant now;
  Sequencer sequencer{goal, plan().steps, now};
};

}  // namespace hush::rollout
