#pragma once

#include <memory>
#include <string>

#include "kube/informer.hpp"
#include "tools/cluster/session.hpp"

namespace hush::cluster {

// Runs an informer for a command-line tool, through lost connections and renewed logins, and tells the tool
// when it may have missed something.
class Follower {
 public:
  Follower(Session& session, kube::Collection collection, kube::Informer::Handlers handlers);
  Follower(const Follower&) = delete;
  Follower& operator=(const Follower&) = delete;
  ~Follower();

  // The first list, whose failure it throws.
  Task<> list();
  // Returns at once. The watch goes on from that list, beside the caller.
  Task<> watch();

  // If the watch was ever broken, it may still be behind. This gives it a few seconds from `since` to
  // reconnect, and then lists once more. Returns why the handlers are not up to date, or "".
  Task<std::string> catch_up(Instant since);
  // What last broke the watch, even if it has recovered, or "".
  const std::string& interruption() const;

  // Why it is trying to reconnect, or "".
  const std::string& last_failure() const;
  bool reconnecting() const { return !last_failure().empty(); }
  // Why it has given up, or "". Only a refusal, as of a login or permission, makes it do so.
  const std::string& problem() const;

 private:
  struct State;
  static Task<> keep_up(std::shared_ptr<State> state);

  std::shared_ptr<State> state_;
};

// Lets a command wait in steps until Ctrl-C or SIGTERM.
class Interrupt {
 public:
  // From here on, those signals no longer end the process.
  Task<> arm();
  // False once interrupted.
  Task<bool> sleep_until(Instant deadline);

 private:
  struct State {
    net::Signal signal;
    bool raised = false;
  };
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace hush::cluster
