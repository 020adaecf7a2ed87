#include "net/shared_sockets.hpp"

#include <utility>

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

namespace hush::net {
os::Descriptor duplicate(const os::Descriptor& descriptor) {
  return os::Descriptor(::fcntl(descriptor.get(), F_DUPFD_CLOEXEC, 0));
}

void cut(const os::Descriptor& socket) {
  if (socket) ::shutdown(socket.get(), SHUT_RDWR);
}

void ConnectionCopies::add(os::Descriptor connection) {
  prune();
  if (connection) copies_.push_back({std::move(connection)});
}

void ConnectionCopies::prune() {
  std::erase_if(copies_, [](const Copy& copy) {
    pollfd socket{.fd = copy.socket.get(), .events = POLLRDHUP};
    return ::poll(&socket, 1, 0) > 0;
  });
}

std::size_t ConnectionCopies::cut_all() {
  prune();
  for (const auto& copy : copies_) cut(copy.socket);
  return std::exchange(copies_, {}).size();
}

void ConnectionCopies::pass_on(const std::function<bool(const os::Descriptor&)>& send) {
  for (auto& copy : copies_) copy.passed_on = copy.passed_on || send(copy.socket);
}

void ConnectionCopies::forget_passing_on() {
  for (auto& copy : copies_) copy.passed_on = false;
}

}  // namespace hush::net
