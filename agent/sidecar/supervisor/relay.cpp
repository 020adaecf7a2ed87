#include "sidecar/supervisor/relay.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "net/connect.hpp"

namespace hush::supervisor {
namespace {

constexpr std::size_t kMostConnections = 256;
constexpr Duration kConnectTimeout = 3s;
// Patroni's settings are not known here. It allows no ttl under 20 s.
constexpr net::Keepalive kKeepalive{.idle = 5s, .timeout = 20s};

// A connection is taken to be between requests if the server spoke last, this long ago.
constexpr Duration kQuiet = 100ms;
constexpr Duration kLongestWaitForQuiet = 5s;

}  // namespace

Relay::Relay(const Executor& executor, os::Descriptor socket, net::Address own_address)
    : executor_(executor),
      own_address_(std::move(own_address)),
      listener_(executor, std::move(socket), kMostConnections,
                [this](net::Stream client) { return relay(std::move(client)); }) {}

void Relay::start() {
  relaying_ = true;
  listener_.set_accepting(true);
}

void Relay::hand_over() {
  if (!std::exchange(relaying_, false)) return;
  listener_.set_accepting(false);
  net::spawn(executor_, cut_connections());
}

// A renewal of the leader lock that is in flight is given time to finish. Connections go one at a time,
// because when both its watches break at once, Patroni can miss the wake-up for its HA loop.
Task<> Relay::cut_connections() {
  const auto between_requests = [](const auto& connection) {
    return !connection->awaits_reply && Clock::now() - connection->last_data > kQuiet;
  };
  const auto deadline = Clock::now() + kLongestWaitForQuiet;
  while (!relaying_ && in_use()) {
    if (Clock::now() > deadline) {
      for (const auto& connection : connections_) connection->client.close();
    } else if (const auto next = std::ranges::find_if(connections_, between_requests);
               next != connections_.end()) {
      (*next)->client.close();
    }
    co_await net::sleep(kQuiet);
  }
}

Task<> Relay::relay(net::Stream client) {
  const std::shared_ptr<Connection> connection(new Connection{client});
  connections_.push_back(connection);
  const auto note = [&connection](bool from_client) -> std::function<void()> {
    return [connection, from_client] {
      connection->last_data = Clock::now();
      connection->awaits_reply = from_client;
    };
  };

  const auto upstreams = upstreams_;
  for (const auto& address : upstreams) {
    try {
      auto server = co_await net::connect(address, kConnectTimeout, own_address_);
      server.never_expire();
      server.keep_alive(kKeepalive);
      net::spawn(executor_, net::pump(server, client, note(false)));
      auto requests = net::pump(client, server, note(true));
      co_await std::move(requests);
      break;
    } catch (const Failure& failure) {
      log::debug("cannot relay: {}", failure.what());
    }
  }
  connections_.remove(connection);
}

}  // namespace hush::supervisor
