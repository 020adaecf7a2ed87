#include "net/channel.hpp"

#include <array>
#include <cerrno>
#include <cstring>

#include <boost/asio/posix/stream_descriptor.hpp>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/text.hpp"

namespace hush::net {
namespace {

constexpr std::size_t kLargestMessage = 1024;

struct Envelope {
  Envelope(const char* data, std::size_t size) : text{const_cast<char*>(data), size} {
    header.msg_iov = &text;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  iovec text;
  msghdr header{};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
};

// Makes a socket, and binds or connects it.
template <class Call>
os::Descriptor open_socket(const std::filesystem::path& path, Call call) {
  sockaddr_un address{.sun_family = AF_UNIX};
  errno = ENAMETOOLONG;
  if (path.native().size() >= sizeof address.sun_path) return {};
  path.native().copy(address.sun_path, sizeof address.sun_path);
  os::Descriptor socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket || call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return {};
  return socket;
}

}  // namespace

struct Channel::State : std::enable_shared_from_this<State> {
  State(const Executor& executor, int descriptor) : socket(executor, descriptor) {}

  Task<bool> wait_until_readable(Instant deadline) {
    if (!std::exchange(watching, true)) {
      socket.async_wait(boost::asio::posix::descriptor_base::wait_read,
                        [weak = weak_from_this()](boost::system::error_code /*seen by the next read*/) {
                          const auto self = weak.lock();
                          if (!self) return;
                          self->watching = false;
                          self->readable.notify();
                        });
    }
    return readable.wait(deadline);
  }

  Received try_receive() {
    std::array<char, kLargestMessage> text;
    Envelope envelope(text.data(), text.size());
    const auto count = ::recvmsg(socket.native_handle(), &envelope.header, MSG_CMSG_CLOEXEC);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return {Received::Kind::silence};
    if (count <= 0) return {Received::Kind::end};
    int number = -1;
    if (const auto* control = CMSG_FIRSTHDR(&envelope.header); control && control->cmsg_type == SCM_RIGHTS)
      std::memcpy(&number, CMSG_DATA(control), sizeof number);
    return {Received::Kind::message, {text.data(), static_cast<std::size_t>(count)}, os::Descriptor(number)};
  }

  boost::asio::posix::stream_descriptor socket;
  Signal readable;
  bool watching = false;
};

Channel::Channel(const Executor& executor, os::Descriptor socket)
    : state_(std::make_shared<State>(executor, socket.release())) {}

Result<Channel> Channel::listen(const Executor& executor, const std::filesystem::path& path) {
  constexpr int kBacklog = 16;
  const auto draft = path.native() + ".new";
  ::unlink(draft.c_str());
  auto socket = open_socket(draft, ::bind);
  if (!socket || ::chmod(draft.c_str(), 0600) != 0 || ::listen(socket.get(), kBacklog) != 0 ||
      ::rename(draft.c_str(), path.c_str()) != 0) {
    return os::errno_error("cannot listen on " + printable(path.native()));
  }
  return Channel(executor, std::move(socket));
}

Result<Channel> Channel::connect(const Executor& executor, const std::filesystem::path& path) {
  auto socket = open_socket(path, ::connect);
  if (!socket) return os::errno_error("cannot connect to " + printable(path.native()));
  return Channel(executor, std::move(socket));
}

Task<Channel> Channel::accept() const {
  const auto state = state_;
  for (;;) {
    os::Descriptor socket(
        ::accept4(state->socket.native_handle(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (socket) co_return Channel(state->socket.get_executor(), std::move(socket));
    if (errno != EAGAIN) co_await sleep(100ms);
    co_await state->wait_until_readable(Instant::max());
  }
}

bool Channel::send(std::string_view text, const os::Descriptor& descriptor) const {
  Envelope envelope(text.data(), text.size());
  if (const int number = descriptor.get(); descriptor) {
    auto* control = CMSG_FIRSTHDR(&envelope.header);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    control->cmsg_len = CMSG_LEN(sizeof number);
    std::memcpy(CMSG_DATA(control), &number, sizeof number);
  } else {
    envelope.header.msg_controllen = 0;
  }
  return ::sendmsg(state_->socket.native_handle(), &envelope.header, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

Task<Channel::Received> Channel::receive(Instant deadline) const {
  const auto state = state_;
  for (;;) {
    auto received = state->try_receive();
    if (received.kind != Received::Kind::silence || Clock::now() >= deadline) co_return received;
    co_await state->wait_until_readable(deadline);
  }
}

}  // namespace hush::net
