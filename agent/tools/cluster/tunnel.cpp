#include "tools/cluster/tunnel.hpp"

#include <algorithm>
#include <array>

#include <boost/asio/ip/address.hpp>
#include <boost/asio/this_coro.hpp>
#include <fmt/core.h>
#include <sys/socket.h>

#include "base/base64.hpp"
#include "net/connect.hpp"
#include "net/message_reader.hpp"

namespace hush::cluster {
namespace {

using namespace std::string_literals;

Task<> http_connect(net::Stream& stream, const std::string& login, const net::Address& server) {
  net::Request request{.method = "CONNECT", .target = to_string(server)};
  request.headers.emplace_back("Host", request.target);
  if (!login.empty()) request.headers.emplace_back("Proxy-Authorization", "Basic " + encode_base64(login));
  const auto wire = to_wire(request);
  co_await stream.write(wire);
  net::MessageReader reader(stream, net::MessageReader::Kind::responses);
  const auto head = co_await reader.read_head(true);
  if (head.status == 407) throw Failure("it answered 407, and wants a valid user and password in its URL");
  if (head.status / 100 != 2) throw Failure(fmt::format("it answered {}", head.status));
}

// RFC 1928, with the login of RFC 1929. Each side waits for the other, so nothing is read too early.
class Socks {
 public:
  explicit Socks(net::Stream stream) : stream_(std::move(stream)) {}

  Task<> connect(std::string login, net::Address server) {
    std::string request = login.empty() ? "\5\1\0"s : "\5\2\0\2"s;
    co_await ask(request, 2);
    if (byte(0) != 5) throw Failure("it does not speak SOCKS5");
    if (byte(1) == 2 && !login.empty()) {
      const std::size_t colon = std::min(login.find(':'), login.size());
      request =
          "\1" + counted(login.substr(0, colon)) + counted(login.substr(std::min(colon + 1, login.size())));
      co_await ask(request, 2);
      if (byte(1) != 0) throw Failure("it does not accept the user and password in its URL");
    } else if (byte(1) != 0) {
      throw Failure("it wants a user and password in its URL, or a login that is not supported");
    }

    request = "\5\1\0"s + encode(server);
    co_await ask(request, 2);
    if (byte(1) != 0) throw Failure("it cannot reach the server: " + cause(byte(1)));
    co_await read(5);
    const std::size_t host = byte(3) == 1 ? 4 : (byte(3) == 4 ? 16 : 1 + byte(4));
    co_await read(4 + host + 2);
  }

 private:
  static std::string counted(const std::string& text) {
    if (text.size() > 255) throw Failure("SOCKS5 takes no name or password of over 255 bytes");
    return static_cast<char>(text.size()) + text;
  }

  static std::string encode(const net::Address& server) {
    const auto as_text = [](const auto& bytes) { return std::string(bytes.begin(), bytes.end()); };
    const std::string port{static_cast<char>(server.port >> 8), static_cast<char>(server.port)};
    if (!net::is_ip(server.host)) return "\3" + counted(server.host) + port;
    const auto ip = boost::asio::ip::make_address(server.host);
    return (ip.is_v4() ? "\1" + as_text(ip.to_v4().to_bytes()) : "\4" + as_text(ip.to_v6().to_bytes())) +
           port;
  }

  static std::string cause(std::size_t code) {
    constexpr std::array kCauses{"general failure",  "not allowed by its rules", "network unreachable",
                                 "host unreachable", "connection refused",       "timed out"};
    return code <= kCauses.size() ? kCauses.at(code - 1) : fmt::format("error {}", code);
  }

  std::size_t byte(std::size_t index) const { return static_cast<unsigned char>(reply_.at(index)); }

  Task<> ask(const std::string& request, std::size_t reply_size) {
    reply_.clear();
    co_await stream_.write(request);
    co_await read(reply_size);
  }

  Task<> read(std::size_t size) {
    while (reply_.size() < size) {
      if (!co_await stream_.read_into(reply_))
        throw Failure("it closed the connection; is it a SOCKS5 proxy that can reach the server?");
    }
  }

  net::Stream stream_;
  std::string reply_;
};

// A stream holds one TLS session. For a second inside it, its bytes go through a pair of local sockets.
net::Stream unwrap(const Executor& executor, net::Stream outer) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Failure(os::errno_error("cannot make a socket").message);
  }
  const net::Stream ours(executor, os::Descriptor(ends[0]));
  outer.never_expire();
  net::spawn(executor, net::pump(ours, outer));
  net::spawn(executor, net::pump(outer, ours));
  return {executor, os::Descriptor(ends[1])};
}

}  // namespace

Task<net::Stream> tunnel(kubeconfig::Proxy proxy, net::Address server, net::Trust trust, Duration timeout) {
  const auto executor = co_await boost::asio::this_coro::executor;
  const net::Url& url = proxy.url;
  try {
    auto stream = co_await net::connect(url.address, timeout);
    stream.keep_alive({});
    if (proxy.socks) {
      Socks socks(stream);
      co_await socks.connect(url.user, server);
      co_return stream;
    }
    if (url.tls) {
      const auto tls = or_fail(net::TlsContext::client(trust));
      co_await stream.handshake_as_client(tls, url.address.host);
    }
    co_await http_connect(stream, url.user, server);
    if (url.tls) stream = unwrap(executor, stream);
    stream.expire_after(timeout);
    co_return stream;
  } catch (const Failure& failure) {
    throw Failure("the proxy at " + to_string(url.address) + ": " + failure.what());
  }
}

}  // namespace hush::cluster
