#include "sidecar/gate/upstream.hpp"

#include <algorithm>
#include <random>

#include "base/json.hpp"

namespace hush::gate {
namespace {

// Patroni finds dead watches by keepalive, which on its loopback side always succeeds. These are its values.
net::Keepalive keepalive_for(const model::Timing& timing) {
  return {std::min(timing.loop_wait + timing.retry_timeout, timing.ttl - 3s), timing.ttl};
}

}  // namespace

Upstream::Upstream(net::Address service, net::Address gate, std::filesystem::path ca_file,
                   const model::Timing& timing)
    : service_(std::move(service)),
      gate_(std::move(gate)),
      ca_file_(std::move(ca_file)),
      timing_(timing),
      open_(keepalive_for(timing)),
      order_{service_} {}

void Upstream::follow_timing() {
  open_.set(keepalive_for(timing_));
}

// The file is read for each connection, as Patroni does, so a rotation needs no watcher.
net::TlsContext Upstream::current_tls() {
  const auto ca = os::read_file(ca_file_);
  if (ca && tls_ && *ca == ca_) return *tls_;

  const auto tls = ca ? net::TlsContext::client({.ca = *ca}) : Result<net::TlsContext>(ca.error());
  if (tls) {
    ca_ = *ca;
    tls_ = *tls;
    ca_trouble_.clear("the cluster's CA can be read again");
    return *tls_;
  }
  const auto problem = "the cluster's CA in " + ca_file_.native() + " is unusable: " + tls.error().message;
  if (!tls_) throw Failure(problem);
  ca_trouble_.report(problem + "; keeping the last good one");
  return *tls_;
}

Task<> Upstream::shake_hands(net::Stream stream) {
  const auto tls = current_tls();
  open_.add(stream);
  // A renewal that arrives late makes Patroni's next attempt to take the lock meet a 409, and it demotes.
  stream.discard_unsent_on_close();
  // Each API server's certificate names the service, but not always its own address.
  co_await stream.handshake_as_client(tls, service_.host);
}

net::Race Upstream::start(std::optional<net::Stream> client) {
  net::Race::Options options{order_, gate_,
                             [this](net::Stream stream) { return shake_hands(std::move(stream)); },
                             std::move(client)};
  if (!options.client) options.timeout = timing_.retry_timeout;
  return net::Race(std::move(options));
}

Task<Upstream::Dialled> Upstream::finish(net::Race& race) {
  try {
    auto winner = co_await race.finish();
    winner.stream.never_expire();
    in_doubt_ = false;
    std::ranges::rotate(order_, std::ranges::find(order_, winner.address));
    co_return winner;
  } catch (const Failure&) {
    in_doubt_ = true;
    throw;
  }
}

Task<net::Stream> Upstream::connect() {
  auto race = start();
  const auto dialled = co_await finish(race);
  co_return dialled.stream;
}

net::HttpClient Upstream::http() {
  return {[this] { return connect(); }, to_string(service_)};
}

kube::Client Upstream::client(kube::Token& token, Duration timeout) {
  return {http(), [&token] { return token.authorization(); }, "", timeout};
}

void Upstream::prefer(std::vector<net::Address> servers) {
  std::erase(servers, service_);
  std::ranges::shuffle(servers,
                       std::minstd_rand(std::random_device()()));  // spreads a fleet over the servers
  servers.push_back(service_);
  if (!std::ranges::is_permutation(servers, order_)) order_ = std::move(servers);
}

void Upstream::suspect(const net::Address& address) {
  in_doubt_ = true;
  const auto found = std::ranges::find(order_, address);
  if (found != order_.end()) std::rotate(found, found + 1, order_.end());
}

std::vector<net::Address> parse_api_servers(std::string_view endpoints_json) {
  const auto endpoints = parse_json(endpoints_json);
  std::vector<net::Address> servers;
  for (const JsonView subset : JsonView(endpoints)["subsets"].items()) {
    const auto port = subset["ports"].find("name", "https")["port"].integer().value_or(0);
    if (port <= 0 || port > 65535) continue;
    for (const JsonView address : subset["addresses"].items()) {
      auto ip = address["ip"].str();
      if (net::is_ip(ip)) servers.push_back({std::move(ip), static_cast<std::uint16_t>(port)});
    }
  }
  return servers;
}

}  // namespace hush::gate
