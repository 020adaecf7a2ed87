#include "sidecar/relay/relay.hpp"

#include <algorithm>

#include "net/race.hpp"
#include "sidecar/relay/bypass.hpp"
#include "sidecar/relay/routes.hpp"

namespace hush::relay {
namespace {

constexpr std::size_t kMostConnections = 256;
// This many are never closed to make room. Patroni's are among the first.
constexpr std::size_t kProtectedConnections = 64;
// Patroni's default ttl, until its own is known.
constexpr net::Keepalive kKeepalive{.idle = 5s, .timeout = 30s};
// A Patroni that has had no connection for this long is taken to be starting.
constexpr Duration kTimeToReconnect = 300ms;

}  // namespace

Relay::Relay(const Executor& executor, const RelayConfig& config)
    : executor_(executor), config_(config), servers_(kKeepalive) {
  net::spawn(executor_, cut_connections());
}

void Relay::use_socket(os::Descriptor listening) {
  listener_.reset();
  if (!listening) return;
  listener_ = std::make_unique<net::Listener>(
      executor_, std::move(listening), kMostConnections,
      [this](net::Stream client) { return serve(std::move(client)); },
      [this](const os::Descriptor& connection) { on_accept(connection); });
  listener_->set_accepting(accepting_);
}

void Relay::set_accepting(bool accepting) {
  if (std::exchange(accepting_, accepting) == accepting) return;
  if (!accepting) vacant_since_.reset();
  if (listener_) listener_->set_accepting(accepting);
}

void Relay::expect_reconnection() {
  if (accepting_ && !in_use() && !vacant_since_) vacant_since_ = Clock::now();
}

void Relay::follow_ttl(Duration ttl) {
  if (ttl > 0s) servers_.set({kKeepalive.idle, ttl});
}

void Relay::hand_over(bool wanted, Instant listed_until) {
  listed_until_ = listed_until;
  if (std::exchange(handing_over_, wanted) != wanted) hand_over_changed_.notify();
}

// Patroni's connection for requests goes before its watches, or the next watch would move onto it.
Relay::Connection* Relay::next_to_cut() const {
  Connection* next = nullptr;
  for (const auto& each : connections_) {
    if (!each->ending.empty() || !each->traffic.between_requests(Clock::now(), longest_request)) continue;
    if (next == nullptr || each->traffic.client_spoke() > next->traffic.client_spoke()) next = each.get();
  }
  return next;
}

// One at a time, because when both its watches break at once, Patroni can miss the wake-up for its HA loop.
Task<> Relay::cut_connections() {
  for (;;) {
    auto* next = handing_over_ ? next_to_cut() : nullptr;
    const bool listed = Clock::now() < listed_until_;
    if (next != nullptr && listed) {
      next->ending = "it was handed over";
      next->client.close();
    }
    if (const bool wanted = next != nullptr && !listed; std::exchange(wants_lists_, wanted) != wanted)
      on_change();
    const auto deadline = handing_over_ && in_use() ? Clock::now() + Traffic::kQuiet : Instant::max();
    co_await hand_over_changed_.wait(deadline);
  }
}

Task<net::Stream> Relay::dial(net::Stream client) {
  try {
    net::Race race(
        {.addresses = routes(config_, upstream_proved), .avoid = config_.listen, .client = client});
    auto server = (co_await race.finish()).stream;
    server.never_expire();
    server.discard_unsent_on_close();
    servers_.add(server);
    trouble_.clear("the relay reaches the API server again");
    if (listener_ && connections_.size() <= kProtectedConnections) listener_->exempt(client);
    co_return server;
  } catch (const Failure& failure) {
    trouble_.report(fmt::format("the relay drops connections: {}", failure.what()));
    throw;
  }
}

Task<> Relay::copy(std::shared_ptr<Connection> connection, net::Stream server, Side source) {
  const bool from_client = source == Side::client;
  auto from = from_client ? connection->client : server;
  auto to = from_client ? server : connection->client;
  bool reading = true;
  std::string cause = "closed it";
  try {
    for (std::string data;; data.clear()) {
      reading = true;
      const bool open = co_await from.read_into(data);
      // A caller that gave up while this process waited or was paused has moved on, and its request must not
      // arrive late.
      if (!open || (from_client && from.hung_up())) break;
      if (from_client) {
        connection->traffic.from_client(data, Clock::now());
      } else {
        connection->traffic.from_server(data.size(), Clock::now());
      }
      reading = false;
      co_await to.write(data);
    }
  } catch (const Failure& failure) {
    cause = std::string("failed: ") + failure.what();
  }
  if (connection->ending.empty()) {
    connection->ended_by_client = from_client == reading;
    connection->ending = (connection->ended_by_client ? "the client " : "the API server ") + cause;
  }
  from.close();
  to.close();
}

Task<> Relay::serve(net::Stream client) {
  const auto vacant_since = std::exchange(vacant_since_, std::nullopt);
  if (vacant_since && Clock::now() - *vacant_since > kTimeToReconnect) {
    if (const auto tls = identity_to_refuse_bypass(config_)) {
      co_await refuse_bypass(client, *tls);
      co_return;
    }
  }

  const std::shared_ptr<Connection> connection(new Connection{client});
  connections_.push_back(connection);
  hand_over_changed_.notify();
  on_change();
  try {
    const auto server = co_await dial(client);
    net::spawn(executor_, copy(connection, server, Side::server));
    co_await copy(connection, server, Side::client);
  } catch (const Failure& failure) {
    connection->ending = failure.what();
  }
  log::debug("a relayed connection ended, with {} bytes sent and {} received: {}", connection->traffic.sent(),
             connection->traffic.received(), connection->ending);
  connections_.remove(connection);
  if (connection->ended_by_client && connection->traffic.received() > 0) expect_reconnection();
  on_change();
}

}  // namespace hush::relay
