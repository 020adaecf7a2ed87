#pragma once

#include "base/files.hpp"
#include "kube/token.hpp"
#include "net/tls.hpp"
#include "sidecar/worker/config.hpp"

namespace hush::worker {

// What the worker's event loop tells the supervisor, as one datagram. Both are the same program.
struct Pulse {
  model::Timing timing;  // the next pulse comes within its longest silence, or else the worker is hung
  bool serving = false;  // it has reached the API server, and accepts on the gate's socket
  bool patroni_connected = false;
  std::optional<settings::Mode> mode;  // once it has read its pod
  Instant mode_known_since;
  Instant listed_until;  // Patroni's lists are taken to work until then
};

// The only other datagram. It carries a copy of a connection that the gate has accepted.
inline constexpr std::string_view kAccepted = "accepted";

// What the supervisor tells the worker, when it changes.
struct Briefing {
  bool wants_lists = false;
  bool listening = false;
  bool relayed = false;  // the supervisor or the spare carries a connection
  machines::Spare spare = machines::Spare::none;

  bool operator==(const Briefing&) const = default;
};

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
  os::Descriptor pulse;
  os::Descriptor gate;  // none if Patroni would not trust the gate, or the mode is off
  os::Descriptor peers;
  os::Descriptor metrics;
  net::Identity gate_identity;
  net::Identity peer_identity;
  kube::Token token;     // it knows the previous one, which Patroni may still be sending
  model::Timing timing;  // as the last worker knew it
  Instant agent_started;
  std::uint64_t restarts = 0;
  Briefing briefing;  // kept up to date
};

// Ends the process when it cannot go on. The supervisor then relays, and starts another.
[[noreturn]] void run(const AgentConfig& config, Inheritance inheritance);

}  // namespace hush::worker
