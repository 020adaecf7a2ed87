#include "sidecar/relay/bypass.hpp"

#include "base/log.hpp"
#include "net/message_reader.hpp"
#include "sidecar/state/dir.hpp"

namespace hush::relay {

std::optional<net::TlsContext> identity_to_refuse_bypass(const RelayConfig& config) {
  const state::Dir state(config.state_dir);
  if (!state.marked(state::kBypass)) return std::nullopt;
  const auto pem = state.read(state::gate_key(config.listen.host)).value_or("");
  const auto tls = net::TlsContext::server({pem, pem});
  return tls ? std::optional(*tls) : std::nullopt;
}

Task<> refuse_bypass(net::Stream client, net::TlsContext tls) {
  client.expire_after(3s);
  co_await client.handshake_as_server(tls);
  net::MessageReader reader(client, net::MessageReader::Kind::requests);
  const auto request = co_await reader.read_head();
  if (request.method != "GET" || request.target != "/api/v1/namespaces/default/endpoints/kubernetes" ||
      !net::header(request.headers, "User-Agent").starts_with("Patroni/")) {
    log::info("closed a connection that was taken for the first of a starting Patroni; the next is relayed");
    co_return;
  }
  auto refusal = net::respond_text(403, "patroni-hush bypasses the API service on Patroni's behalf\n");
  refusal.headers.emplace_back("Connection", "close");
  const auto wire = net::to_wire(refusal);
  co_await client.write(wire);
  log::info("Patroni has started, and was refused the API servers' addresses, so that it stays on this port");
}

}  // namespace hush::relay
