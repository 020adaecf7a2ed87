#pragma once

#include "tools/rollout/course.hpp"
#include "tools/rollout/scene.hpp"

namespace hush::rollout {

using Kind = Move::Kind;

// Drives a Course as the runner does.
struct Drive : Scene {
  using Scene::Scene;

  Move look() {
    const Move move = course.decide(cluster, nullptr, now, kNoon);
    return move.kind == Kind::dry_run ? course.decide(cluster, &admissions, now, kNoon) : move;
  }
  // The move after a loop of Patroni's, and after a trial if one is due.
  Move next() {
    look();
    note_in_lock("renewTime", std::to_string(++loops));
    Move move = look();
    if (move.kind != Kind::try_node) return move;
    course.tried(move.step, now);
    return look();
  }
  Move act() {
    Move move = next();
    EXPECT_EQ(move.kind, Kind::act) << move.text;
    course.acting(move, cluster);
    course.acted(now);
    return move;
  }
  void recreate(std::size_t number, std::string_view image) {
    member(number).pod = pod_with(image);
    put(member(number).pod, "/metadata/uid", json::string(fmt::format("new-{}", number)));
  }
  void promote(std::size_t number) {
    for (Member& each : cluster.members)
      put(each.status, "/role", &each == &member(number) ? "primary" : "replica");
    note_in_lock("leader", member(number).name);
  }
  // Agrees to the plan for the cluster as it is now.
  void begin() { course = Course(goal, plan().steps, now); }

  Instant now;
  int loops = 0;
  Course course{goal, plan().steps, now};
};

}  // namespace hush::rollout
