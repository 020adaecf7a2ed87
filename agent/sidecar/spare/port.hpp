#pragma once

#include "sidecar/relay/relay.hpp"

namespace hush::spare {

// This process's copy of the socket that Patroni connects to. `relay` is kept on it.
class Port {
 public:
  Port(const relay::RelayConfig& config, relay::Relay& relay) : config_(config), relay_(relay) {}

  // Makes the socket, unless there is one. Fails if the other container has.
  Result<> open();
  // Takes the other container's.
  void adopt(os::Descriptor socket);
  // Lets go of a socket that the other container has closed.
  void review();
  // For both containers, even if the other is paused.
  void close();

  const os::Descriptor& socket() const { return socket_; }
  // Differs for each socket, and is 0 while there is none.
  std::uint64_t identity() const { return identity_; }

 private:
  void use(os::Descriptor socket);

  const relay::RelayConfig& config_;
  relay::Relay& relay_;
  os::Descriptor socket_;
  std::uint64_t identity_ = 0;
};

}  // namespace hush::spare
