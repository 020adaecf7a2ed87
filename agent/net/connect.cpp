#include "net/connect.hpp"

#include <cerrno>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/this_coro.hpp>

namespace hush::net {

namespace asio = boost::asio;
using asio::ip::tcp;

namespace {

// getaddrinfo cannot be cancelled, so a lookup may finish after its caller has given up.
struct Lookup {
  tcp::resolver resolver;
  Signal finished;
  std::vector<Address> found;
  std::string error = "timed out";
};

void begin_lookup(const std::shared_ptr<Lookup>& lookup, const Address& address) {
  lookup->resolver.async_resolve(
      address.host, std::to_string(address.port), tcp::resolver::numeric_service,
      [lookup](boost::system::error_code error, const tcp::resolver::results_type& results) {
        lookup->error = error.message();
        for (const auto& result : results) {
          const auto endpoint = result.endpoint();
          lookup->found.push_back({endpoint.address().to_string(), endpoint.port()});
        }
        lookup->finished.notify();
      });
}

os::Descriptor begin_connecting(const Address& address) {
  const tcp::endpoint endpoint(asio::ip::make_address(address.host), address.port);
  os::Descriptor socket(
      ::socket(endpoint.protocol().family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const auto size = static_cast<socklen_t>(endpoint.size());
  if (!socket || (::connect(socket.get(), endpoint.data(), size) != 0 && errno != EINPROGRESS)) {
    throw Failure(std::generic_category().message(errno));
  }
  return socket;
}

// Connecting to the unspecified address reaches loopback.
bool same_place(const Address& target, const Address& avoid) {
  auto ip = asio::ip::make_address(target.host);
  if (ip.is_v6() && ip.to_v6().is_v4_mapped())
    ip = asio::ip::make_address_v4(asio::ip::v4_mapped, ip.to_v6());
  return target.port == avoid.port && (ip.is_unspecified() || ip == asio::ip::make_address(avoid.host));
}

}  // namespace

Task<std::vector<Address>> resolve(Address address, Duration timeout) {
  if (is_ip(address.host)) {
    address.host = asio::ip::make_address(address.host).to_string();
    co_return std::vector<Address>(1, address);
  }
  const auto executor = co_await asio::this_coro::executor;
  const std::shared_ptr<Lookup> lookup(new Lookup{tcp::resolver(executor)});
  begin_lookup(lookup, address);
  co_await lookup->finished.wait(Clock::now() + timeout);
  lookup->resolver.cancel();
  if (lookup->found.empty()) throw Failure("cannot resolve " + address.host + ": " + lookup->error);
  co_return lookup->found;
}

Task<Stream> connect(Address address, Duration timeout, std::optional<Address> avoid) {
  const auto executor = co_await asio::this_coro::executor;
  const auto targets = co_await resolve(address, timeout);
  std::string cause = "that is this agent's own gate";
  for (const auto& target : targets) {
    if (avoid && same_place(target, *avoid)) continue;
    try {
      Stream stream(executor, begin_connecting(target));
      stream.expire_after(timeout);
      co_await stream.finish_connecting();
      co_return stream;
    } catch (const Failure& failure) {
      cause = failure.what();
    }
  }
  throw Failure("cannot connect to " + to_string(address) + ": " + cause);
}

}  // namespace hush::net
