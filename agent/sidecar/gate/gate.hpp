#pragma once

#include <functional>
#include <string>

#include "net/listener.hpp"
#include "sidecar/gate/dispatcher.hpp"
#include "sidecar/gate/dropped.hpp"
#include "sidecar/gate/tokens.hpp"
#include "sidecar/gate/upstream.hpp"
#include "sidecar/metrics/counters.hpp"

namespace hush::gate {

// What every connection to the gate works with.
struct Context {
  std::string name_space;
  std::string pod_name;
  net::TlsContext tls;
  Tokens& tokens;
  Upstream& upstream;
  Dispatcher& dispatcher;
  metrics::Counters& counters;
  // Patroni asked for the API servers' addresses, and was refused.
  std::function<void()> on_bypass_wanted;
  // A client has rejected the gate's certificate.
  std::function<void()> on_rejected;
  // The API server closes a connection that has been idle for 90 s.
  Duration keep_warm_after = 55s;
  DropLog dropped_for_lock;
  DropLog dropped_otherwise;
};

// The loopback server that Patroni takes for the API server.
class Gate {
 public:
  Gate(const Executor& executor, os::Descriptor socket, Context context,
       net::AcceptObserver on_accept = nullptr);

  // It starts off. Open connections go on either way.
  void set_accepting(bool accepting) { listener_.set_accepting(accepting); }

  // Patroni keeps its watches open for as long as it runs.
  bool patroni_connected() const { return patroni_connections_ > 0; }

  std::function<void()> on_patroni_came_or_went;

 private:
  Task<> serve(net::Stream client);

  Executor executor_;
  Context context_;
  net::Listener listener_;
  unsigned patroni_connections_ = 0;
};

}  // namespace hush::gate
