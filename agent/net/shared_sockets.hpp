#pragma once

#include <functional>
#include <vector>

#include "base/files.hpp"

// Sockets of which more than one process has a copy.
namespace hush::net {

os::Descriptor duplicate(const os::Descriptor& descriptor);

// Ends a connection, or a socket's listening, for every process that has a copy.
void cut(const os::Descriptor& socket);

// `observer` is shown each connection that the next Listener on `listening` accepts, and may give copies
// away. That Listener cuts a connection when its handler returns, so no copy keeps it open.
using AcceptObserver = std::function<void(const os::Descriptor&)>;
void observe_accepts(const os::Descriptor& listening, AcceptObserver observer);
// For the Listener.
AcceptObserver take_accept_observer(const os::Descriptor& listening);

// Copies of connections that another process serves, so that they can be cut if it stands still.
class ConnectionCopies {
 public:
  void add(os::Descriptor connection);
  // Lets go of those that have ended.
  void prune();
  // Returns how many were still open.
  std::size_t cut_all();

  // Offers each to `send` until it has been taken once.
  void pass_on(const std::function<bool(const os::Descriptor&)>& send);
  void forget_passing_on();

 private:
  struct Copy {
    os::Descriptor socket;
    bool passed_on = false;
  };
  std::vector<Copy> copies_;
};

}  // namespace hush::net
