#pragma once

#include <functional>
#include <vector>

#include "base/files.hpp"

// Sockets of which more than one process has a copy.
namespace hush::net {

os::Descriptor duplicate(const os::Descriptor& descriptor);

// Ends a connection, or a socket's listening, for every process that has a copy.
void cut(const os::Descriptor& socket);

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
