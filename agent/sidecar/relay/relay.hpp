#pragma once

#include <functional>
#include <list>
#include <memory>

#include "base/log.hpp"
#include "net/listener.hpp"
#include "net/shared_sockets.hpp"
#include "sidecar/relay/config.hpp"
#include "sidecar/relay/traffic.hpp"

namespace hush::relay {

// Stands in for the gate: copies TCP bytes to the API server and back, so that Patroni's TLS runs from end
// to end. It lasts as long as its event loop runs.
class Relay {
 public:
  Relay(const Executor& executor, const RelayConfig& config);

  // Takes the place of the socket before, if any. Open connections go on.
  void use_socket(os::Descriptor listening);
  void set_accepting(bool accepting);

  // Patroni's other connections have just ended. If it is running, it connects again at once.
  void expect_reconnection();

  // Cutting a connection makes Patroni list again, so while `wanted` they are cut only until `listed_until`,
  // one at a time and each between two requests.
  void hand_over(bool wanted, Instant listed_until);
  // A connection could be cut now, but for want of a recent list.
  bool wants_lists() const { return wants_lists_; }

  // A silent API server is given up after Patroni's ttl, as Patroni itself would. Zero changes nothing.
  void follow_ttl(Duration ttl);

  bool in_use() const { return !connections_.empty(); }

  bool upstream_proved = false;
  Duration longest_request = 10s;
  net::AcceptObserver on_accept = [](const os::Descriptor&) {};
  // `in_use` or `wants_lists` may have changed.
  std::function<void()> on_change = [] {};

 private:
  struct Connection {
    net::Stream client;
    Traffic traffic{Clock::now()};
    std::string ending;  // the first cause
    bool ended_by_client = false;
  };
  enum class Side { client, server };

  Task<> serve(net::Stream client);
  Task<net::Stream> dial(net::Stream client);
  static Task<> copy(std::shared_ptr<Connection> connection, net::Stream server, Side source);
  Connection* next_to_cut() const;
  Task<> cut_connections();

  Executor executor_;
  const RelayConfig& config_;
  std::list<std::shared_ptr<Connection>> connections_;
  net::KeepaliveGroup servers_;
  bool accepting_ = false;
  std::optional<Instant> vacant_since_;  // Patroni is known to have had no connection since
  bool handing_over_ = false;
  Instant listed_until_;
  bool wants_lists_ = false;
  net::Signal hand_over_changed_;
  log::Trouble trouble_;
  std::unique_ptr<net::Listener> listener_;
};

}  // namespace hush::relay
