#pragma once

#include <functional>
#include <list>
#include <memory>

#include "net/listener.hpp"

namespace hush::supervisor {

// Stands in for the gate while there is no healthy worker: copies TCP bytes to the API server and back,
// so that Patroni's TLS runs from end to end.
class Relay {
 public:
  Relay(const Executor& executor, os::Descriptor socket, net::Address own_address);

  // Tried in this order for each connection.
  void set_upstreams(std::vector<net::Address> upstreams) { upstreams_ = std::move(upstreams); }

  void start();
  // Stops accepting, and cuts the open connections so that Patroni comes to the worker.
  void hand_over();

  bool in_use() const { return !connections_.empty(); }

 private:
  struct Connection {
    net::Stream client;
    Instant last_data = Clock::now();
    bool awaits_reply = true;
  };

  Task<> relay(net::Stream client);
  Task<> cut_connections();

  Executor executor_;
  net::Address own_address_;
  std::vector<net::Address> upstreams_;
  std::list<std::shared_ptr<Connection>> connections_;
  bool relaying_ = false;
  net::Listener listener_;
};

}  // namespace hush::supervisor
