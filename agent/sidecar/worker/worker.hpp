#pragma once

#include "base/files.hpp"
#include "net/tls.hpp"
#include "sidecar/machines/handover_messages.hpp"
#include "sidecar/worker/config.hpp"

namespace hush::worker {

// The worker and the supervisor are the same program, so they send each other plain structs: a
// WorkerHeartbeat one way and a PortReport the other. The only other datagram is this one, with a copy of a
// connection that the gate has accepted.
inline constexpr std::string_view kAccepted = "accepted";

template <class T>
std::string_view to_datagram(const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <class T>
std::optional<T> from_datagram(std::string_view datagram) {
  if (datagram.size() != sizeof(T)) return std::nullopt;
  T value;
  datagram.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

// What a worker gets from the supervisor.
struct Inheritance {
  os::Descriptor supervisor;
  os::Descriptor gate;  // none if Patroni would not trust the gate, or the mode is relay or off
  os::Descriptor peers;
  os::Descriptor metrics;
  net::Identity gate_identity;
  net::Identity peer_identity;
  model::Timing timing;                        // as the previous worker knew it
  std::optional<settings::Mode> patroni_mode;  // and this too, or the mode could flap with each new worker
  Instant agent_started;
  std::uint64_t restarts = 0;
  machines::PortReport port;  // kept up to date
};

// Ends the process when it cannot go on. The supervisor then relays, and starts another.
[[noreturn]] void run(const AgentConfig& config, Inheritance inheritance);

}  // namespace hush::worker
