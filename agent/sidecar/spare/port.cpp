#include "sidecar/spare/port.hpp"

#include <sys/socket.h>
#include <sys/stat.h>

namespace hush::spare {
namespace {

bool listens(const os::Descriptor& socket) {
  int listening = 0;
  socklen_t size = sizeof listening;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_ACCEPTCONN, &listening, &size) == 0 && listening != 0;
}

std::uint64_t inode(const os::Descriptor& socket) {
  struct stat status{};
  return socket && ::fstat(socket.get(), &status) == 0 ? status.st_ino : 0;
}

}  // namespace

void Port::use(os::Descriptor socket) {
  socket_ = std::move(socket);
  identity_ = inode(socket_);
  relay_.use_socket(net::duplicate(socket_));
}

Result<> Port::open() {
  if (socket_) return {};
  auto socket = net::listen_on(config_.listen);
  if (!socket) return socket.error();
  use(*std::move(socket));
  return {};
}

void Port::adopt(os::Descriptor socket) {
  review();
  // A container that was given another port is no stand-in for this one.
  if (!socket_ && listens(socket) && net::local_port(socket) == config_.listen.port) use(std::move(socket));
}

void Port::review() {
  if (socket_ && !listens(socket_)) use({});
}

void Port::close() {
  net::cut(socket_);
  review();
}

}  // namespace hush::spare
