#include "net/connect.hpp"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/udp.hpp>
#include <boost/asio/this_coro.hpp>

#include "net/race.hpp"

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
  Race race({.addresses = {std::move(address)}, .avoid = std::move(avoid), .timeout = timeout});
  const auto winner = co_await race.finish();
  co_return winner.stream;
}

// Only such an address can be bound.
bool is_own_address(const std::string& ip) {
  if (!is_ip(ip)) return false;
  const asio::ip::udp::endpoint endpoint(asio::ip::make_address(ip), 0);
  const os::Descriptor socket(::socket(endpoint.protocol().family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return ::bind(socket.get(), endpoint.data(), static_cast<socklen_t>(endpoint.size())) == 0;
}

}  // namespace hush::net
