#include "net/listener.hpp"

#include <cerrno>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "base/log.hpp"
#include "net/shared_sockets.hpp"

namespace hush::net {

namespace asio = boost::asio;
using asio::ip::tcp;

namespace {

os::Descriptor bind_and_listen(const tcp::endpoint& endpoint) {
  os::Descriptor socket(
      ::socket(endpoint.protocol().family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) return socket;
  const int yes = 1;
  const int no = 0;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  if (endpoint.address().is_v6()) ::setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no);
  const bool listening =
      ::bind(socket.get(), endpoint.data(), static_cast<socklen_t>(endpoint.size())) == 0 &&
      ::listen(socket.get(), SOMAXCONN) == 0;
  return listening ? std::move(socket) : os::Descriptor();
}

}  // namespace

Result<os::Descriptor> listen_on(const Address& address) {
  const bool everywhere = address.host.empty();
  auto socket = bind_and_listen({asio::ip::make_address(everywhere ? "::" : address.host), address.port});
  if (!socket && everywhere && errno == EAFNOSUPPORT) socket = bind_and_listen({tcp::v4(), address.port});
  if (!socket) return os::errno_error("cannot listen on " + to_string(address));
  return socket;
}

std::uint16_t local_port(const os::Descriptor& socket) {
  tcp::endpoint endpoint;
  auto size = static_cast<socklen_t>(endpoint.capacity());
  ::getsockname(socket.get(), endpoint.data(), &size);
  return endpoint.port();
}

struct Listener::State {
  AcceptObserver observer;
  asio::posix::stream_descriptor socket;
  std::size_t limit;
  Handler handler;
  std::list<Stream> counted;  // oldest first
  bool accepting = false;
  Signal switched;

  static Task<> serve(std::shared_ptr<State> self, Stream stream, os::Descriptor shared) {
    try {
      co_await self->handler(stream);
    } catch (const Failure& failure) {
      log::debug("a client's connection ended: {}", failure.what());
    }
    cut(shared);
    stream.close();
    self->counted.remove(stream);
  }

  static Task<> accept_all(std::shared_ptr<State> self) {
    while (self->socket.is_open()) {
      if (!self->accepting) {
        co_await self->switched.wait();
        continue;
      }
      os::Descriptor client(
          ::accept4(self->socket.native_handle(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
      if (client) {
        admit(self, std::move(client));
        co_await yield();
      } else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS) {
        co_await sleep(100ms);
      } else if (errno == EINVAL) {
        co_await self->switched.wait();  // Another process has cut the socket.
      } else {
        boost::system::error_code ignored;
        co_await self->socket.async_wait(asio::posix::descriptor_base::wait_read,
                                         asio::redirect_error(asio::use_awaitable, ignored));
      }
    }
  }

  static void admit(const std::shared_ptr<State>& self, os::Descriptor client) {
    if (self->counted.size() >= self->limit) {
      self->counted.front().close();
      self->counted.pop_front();
    }
    const auto executor = self->socket.get_executor();
    auto shared = self->observer ? duplicate(client) : os::Descriptor();
    if (shared) self->observer(shared);
    spawn(executor, serve(self, self->counted.emplace_back(executor, std::move(client)), std::move(shared)));
  }
};

Listener::Listener(const Executor& executor, os::Descriptor socket, std::size_t limit, Handler handler,
                   AcceptObserver observer)
    : state_(new State{std::move(observer), asio::posix::stream_descriptor(executor, socket.release()), limit,
                       std::move(handler)}) {
  spawn(executor, State::accept_all(state_));
}

Listener::~Listener() {
  boost::system::error_code ignored;
  state_->socket.close(ignored);  // NOLINT(bugprone-unused-return-value): it is closed either way
  state_->switched.notify();
}

void Listener::set_accepting(bool accepting) {
  state_->accepting = accepting;
  state_->switched.notify();
}

void Listener::exempt(const Stream& stream) {
  state_->counted.remove(stream);
}

}  // namespace hush::net
