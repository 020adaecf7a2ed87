#pragma once

#include <functional>

#include "net/channel.hpp"
#include "sidecar/machines/pause_detector.hpp"
#include "sidecar/spare/heartbeat.hpp"
#include "sidecar/spare/port.hpp"
#include "sidecar/state/dir.hpp"

namespace hush::spare {

// Where the spare listens for the agent. It is there once the pod's spare has run.
inline std::filesystem::path meeting_place(const std::filesystem::path& state_dir) {
  return state_dir / state::kSpareSocket;
}

// The pod's other container: the spare for the agent, and the agent for the spare. Each gives the other the
// port, and a copy of every connection that it accepts. A paused process keeps its connections open, which
// would leave Patroni with watches that never speak again, so the other cuts them.
class Sibling {
 public:
  enum class State { gone, silent, up };

  // `review` is called after each piece of news, and several times per `silence`. It should call `tell`.
  Sibling(const Executor& executor, Port& port, relay::Relay& relay, std::function<void()> review);

  // Until the other side closes.
  Task<> talk(net::Channel channel);

  // Sends the heartbeat if it has changed. `has_port`, `stopping` and `covers` are filled in here.
  void tell(SiblingHeartbeat heartbeat);
  void share(const os::Descriptor& connection);

  State state() const { return state_; }
  // The last heartbeat, or one that says nothing unless the sibling is up.
  SiblingHeartbeat heard() const { return state_ == State::up ? heard_ : SiblingHeartbeat{}; }

  // After SIGTERM. Ends once the sibling stays and `may_leave` agrees, or once Patroni has gone, because its
  // last request releases the leader lock.
  Task<> leave(Duration timeout, std::function<bool()> may_leave);
  bool stopping() const { return told_.stopping; }

  // For the spare: the sibling has a worker, whose connections work whatever its supervisor does.
  std::function<Instant()> worker_alive_until = [] { return Instant(); };

 private:
  Task<> beat();
  void take(net::Channel::Received message);
  void cut_its_connections();
  void send(bool even_if_unchanged);

  Port& port_;
  relay::Relay& relay_;
  std::function<void()> review_;
  std::optional<net::Channel> channel_;
  State state_ = State::gone;
  SiblingHeartbeat heard_;
  SiblingHeartbeat told_;
  std::optional<SiblingHeartbeat> sent_;
  machines::PauseDetector pause_;
  std::uint64_t port_sent_ = 0;
  net::ConnectionCopies ours_;
  net::ConnectionCopies theirs_;
  std::optional<Instant> patroni_seen_;
  net::Signal beat_now_;
};

}  // namespace hush::spare
