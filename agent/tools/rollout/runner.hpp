#pragma once

#include <functional>

#include "tools/rollout/lock.hpp"
#include "tools/rollout/observer.hpp"
#include "tools/rollout/sequencer.hpp"
#include "tools/rollout/summary.hpp"

namespace hush::rollout {

// What the clusters of one run share.
struct Context {
  cluster::Session& session;
  Goal goal;
  // Takes a line of progress about a cluster, or with an empty identity about the whole run.
  std::function<void(const Identity&, std::string_view)> tell;
  cluster::Interrupt interrupt{};
  snapshot::Reader reader{session};
  Observer observer{reader};
  // Until when planning waits for a new webhook.
  Instant patience = Clock::now() + goal.limits.timeout;
};

// Carries out one cluster's plan, and records the outcome in its entry.
class Runner {
 public:
  Runner(Context& context, Entry& entry);

  Task<> run();
  [[nodiscard]] bool has_acted() const { return sequencer_.has_acted() || !entry_.taken.empty(); }

 private:
  // After a failure that may pass, it returns a moment later.
  Task<> attempt(Task<> task);
  Task<> write_settings(const Step& step);
  Task<> take_steps();
  Task<> make_move();
  // Nothing after Ctrl-C, which a request that the API server holds back does not delay.
  template <class T>
  Task<std::optional<T>> read(Task<T> task);
  Task<std::optional<Cluster>> observe(bool to_decide);
  Task<bool> is_still_true(const Cluster& cluster);
  Task<> record(Move move);
  Task<> post_event(const Step& step, bool failed, std::string message);
  Task<> try_node(const Step& step, const Member& member, const Admission& admission);
  Task<> check_claims(const Pod& pod);
  Task<> act(const Move& move, const Cluster& cluster);
  // False if the pod was gone already.
  Task<bool> evict(std::string name, std::string uid);
  Task<> set_image(const Step& step, const Cluster& cluster, bool restarts);
  Task<> request_switchover(const Cluster& cluster, const std::string& candidate);
  Task<> pause(Duration length);
  std::string pod_path(std::string_view name) const;
  void tell_wait(const std::string& what);
  void end(State state, std::string reason);

  Context& context_;
  cluster::Session& session_;
  Entry& entry_;
  Lock lock_;
  Sequencer sequencer_;
  bool ended_ = false;
  std::size_t settings_written_ = 0;
  // When the last read began, and what the database was doing by it.
  Instant read_at_;
  std::optional<std::string> outage_;
  std::string leader_;
  std::string last_wait_;
  Instant last_told_;
};

}  // namespace hush::rollout
