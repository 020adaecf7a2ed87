#pragma once

#include "base/files.hpp"
#include "kube/token.hpp"
#include "net/tls.hpp"
#include "sidecar/worker/config.hpp"

namespace hush::worker {

// What the worker's event loop tells the supervisor, as one datagram. Both are the same program.
struct Pulse {
  rules::Timing timing;  // the next pulse comes within its longest silence, or else the worker is hung
  bool serving = false;  // it has reached the API server, and accepts on the gate's socket
  bool patroni_connected = false;
};

// What a worker gets from the supervisor.
struct Inheritance {
  os::Descriptor pulse;
  os::Descriptor gate;  // none if Patroni would not trust the gate
  os::Descriptor peers;
  os::Descriptor metrics;
  net::Identity gate_identity;
  net::Identity peer_identity;
  kube::Token token;     // it knows the previous one, which Patroni may still be sending
  rules::Timing timing;  // as the last worker knew it
  Instant agent_started;
  std::uint64_t restarts = 0;
};

// Ends the process when it cannot go on. The supervisor then relays, and starts another.
[[noreturn]] void run(const AgentConfig& config, Inheritance inheritance);

}  // namespace hush::worker
