#pragma once

#include <functional>
#include <list>
#include <memory>

#include "net/address.hpp"
#include "net/stream.hpp"

namespace hush::net {

// An empty host listens on every interface, IPv4 and IPv6.
Result<os::Descriptor> listen_on(const Address& address);
std::uint16_t local_port(const os::Descriptor& socket);

// Is shown each connection that a Listener accepts, and may give copies away. That Listener cuts a connection
// when its handler returns, so no copy keeps it open.
using AcceptObserver = std::function<void(const os::Descriptor&)>;

// Accepts connections from a listening socket, which another process may share, and runs a task for each.
class Listener {
 public:
  // A Failure that it lets out ends only that connection.
  using Handler = std::function<Task<>(Stream)>;

  // Past `limit` the oldest connection is closed, so that idle clients cannot lock others out.
  Listener(const Executor& executor, os::Descriptor socket, std::size_t limit, Handler handler,
           AcceptObserver observer = nullptr);
  ~Listener();

  // While it is off, new connections wait in the kernel, or go to the other process. It starts off.
  void set_accepting(bool accepting);

  // Takes a connection out of the limit's count, once it has proved who it is.
  void exempt(const Stream& stream);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace hush::net
