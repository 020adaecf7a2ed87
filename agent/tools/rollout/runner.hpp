#pragma once

#include <functional>
#include <string>

#include "tools/rollout/admitter.hpp"
#include "tools/rollout/course.hpp"
#include "tools/rollout/lock.hpp"
#include "tools/rollout/observer.hpp"
#include "tools/rollout/summary.hpp"

namespace hush::rollout {

// What the clusters of one run share.
struct Context {
  cluster::Session& session;
  Goal goal;
  // Takes a line of progress about a cluster, or with an empty identity about the whole run.
  std::function<void(const Identity&, std::string_view)> tell;
  cluster::Interrupt interrupt{};
  Observer observer{session};
  Admitter admitter{session, goal};
  // Until when planning waits for a new webhook.
  Instant patience = Clock::now() + goal.limits.timeout;
};

// Carries out the moves of one cluster's Course, and records the outcome in its entry.
class Runner {
 public:
  Runner(Context& context, Entry& entry);

  Task<> run();
  [[nodiscard]] bool has_acted() const { return course_.has_acted(); }

 private:
  Task<> follow_course();
  Task<> make_move();
  // Nothing after Ctrl-C, which a request that the API server holds back does not delay.
  template <class T>
  Task<std::optional<T>> read(Task<T> task);
  Task<std::optional<Cluster>> look();
  Task<bool> is_still_true(const Cluster& cluster);
  void record(const Move& move);
  Task<> try_node(const Step& step, const Cluster& cluster, const Admission& admission);
  Task<> check_claims(JsonView pod);
  Task<> act(const Move& move, const Cluster& cluster);
  Task<> evict(JsonView pod);
  Task<> set_image(const Step& step, const Cluster& cluster, bool restarts);
  Task<> request_switchover(const Cluster& cluster, const std::string& candidate);
  Task<> pause(Duration length);
  void tell_wait(const std::string& what);
  void end(State state, std::string reason);
  [[nodiscard]] bool has_ended() const { return entry_.state != State::planned; }

  Context& context_;
  cluster::Session& session_;
  Entry& entry_;
  Lock lock_;
  Course course_;
  // When the last look began.
  Instant looked_;
  std::string last_wait_;
  Instant last_told_;
};

}  // namespace hush::rollout
