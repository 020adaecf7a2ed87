#pragma once

#include <filesystem>
#include <vector>

#include "base/log.hpp"
#include "kube/client.hpp"
#include "kube/token.hpp"
#include "model/timing.hpp"
#include "net/race.hpp"

namespace hush::gate {

// Connects the agent to the API server, for Patroni's requests and for its own.
class Upstream {
 public:
  using Dialled = net::Race::Winner;

  // `gate` is never dialled. `timing` is read at each connection, and by `follow_timing`.
  Upstream(net::Address service, net::Address gate, std::filesystem::path ca_file,
           const model::Timing& timing);

  // A `client` is waited for as long as it waits itself. The agent's own requests get Patroni's
  // retry_timeout.
  net::Race start(std::optional<net::Stream> client = std::nullopt);
  Task<Dialled> finish(net::Race& race);
  // For the agent's own requests. Each has connections of its own.
  net::HttpClient http();
  kube::Client client(kube::Token& token, Duration timeout = 30s);

  // Open connections get the new keepalive too: Patroni's first ones are made before it can tell its ttl.
  void follow_timing();

  // The API servers' own addresses, which are then tried before the service's.
  void prefer(std::vector<net::Address> servers);
  // A request to `address` went unanswered, so it is tried last from now on.
  void suspect(const net::Address& address);
  // Something has failed since the last connection was made.
  bool in_doubt() const { return in_doubt_; }

 private:
  net::TlsContext current_tls();
  Task<net::Stream> connect();
  Task<> shake_hands(net::Stream stream);

  net::Address service_;
  net::Address gate_;
  std::filesystem::path ca_file_;
  const model::Timing& timing_;
  net::KeepaliveGroup open_;
  std::vector<net::Address> order_;
  std::string ca_;
  std::optional<net::TlsContext> tls_;
  log::Trouble ca_trouble_;
  bool in_doubt_ = false;
};

// The addresses in the Endpoints object default/kubernetes.
std::vector<net::Address> parse_api_servers(std::string_view endpoints_json);

}  // namespace hush::gate
