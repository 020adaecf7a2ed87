#pragma once

#include <functional>
#include <optional>

#include "net/http.hpp"
#include "net/listener.hpp"

namespace hush::net {

struct ServerOptions {
  // Asked for each connection, so that a certificate can be replaced. Without it, plain HTTP.
  std::function<TlsContext()> tls;
  std::uint32_t head_limit = 16 << 10;  // past it: 431
  std::size_t body_limit = 0;           // past it: 413
  // The sum over all requests with a body of more than 128 KiB. Past it they get 503, and smaller ones are
  // still served.
  std::size_t large_bodies_limit = 16 << 20;
  Duration request_timeout = 10s;  // for a handshake, or for a request and its reply
  Duration idle_timeout = 2min;
};

// A Listener's handler that answers each request with `respond`.
Listener::Handler serve_http(ServerOptions options, std::function<Response(const Request&)> respond);

// What Prometheus and the kubelet ask of a server.
struct Health {
  std::function<std::string()> metrics;
  // Empty once it is ready.
  std::function<std::string_view()> why_not_ready;
};

// A Listener's handler for /metrics, /healthz and /readyz.
Listener::Handler serve_health(Health health);

}  // namespace hush::net
