#pragma once

#include <cstdint>
#include <optional>

#include "sidecar/machines/live.hpp"

// What the three processes of a pod tell each other: the worker, its supervisor, and the spare.
namespace hush::machines {

// A worker that is not well takes no new connections, but keeps its open ones until it can be replaced.
enum class Health {
  well,
  faulty,  // one of its tasks has ended with an exception
  out_of_descriptors,
};

// From the worker's event loop to the supervisor.
struct WorkerHeartbeat {
  model::Timing timing;  // the next heartbeat comes within its longest silence, or else the worker is hung
  bool serving = false;  // the worker has reached the API server, and accepts on the port
  bool patroni_connected = false;      // to the gate, whose certificate it therefore trusts
  std::optional<settings::Mode> mode;  // once the worker has read its pod
  Instant mode_known_since;
  Instant listed_until;  // a check has shown that Patroni's lists work, which is taken to hold until then
  std::uint64_t rejections = 0;   // handshakes in which the client rejected the gate's certificate
  bool patroni_stopped = false;   // see BypassDetector::stopped
  bool patroni_reported = false;  // the pod has a status
  Health health = Health::well;
  std::optional<settings::Mode> patroni_mode;         // in Patroni's configuration, as last read
  std::optional<settings::ProcessSettings> settings;  // once the worker has read its pod
};

// From the supervisor to the worker, whenever it changes.
struct PortReport {
  bool wants_lists = false;  // the worker is to try Patroni's lists
  bool listening = false;
  bool relayed = false;  // the supervisor or the spare carries a connection
  bool untrusted = false;
  bool retiring = false;  // the worker is to accept no more, because it is about to be replaced
  Spare spare = Spare::none;

  bool operator==(const PortReport&) const = default;
};

// The heartbeat between the supervisor and the spare, in both directions.
struct SiblingHeartbeat {
  Duration silence = 1s;  // the next heartbeat comes within this, or else the sender is paused
  bool has_port = false;
  bool patroni_connected = false;
  bool stopping = false;
  bool covers = false;  // the sender learnt that the other is stopping before it was told to stop itself

  // From the spare.
  bool wants_lists = false;

  // From the agent.
  bool hand_over = false;  // a worker serves, or the mode is off
  Instant listed_until;    // both containers have the same monotonic clock
  Duration longest_request = 10s;
  Duration ttl = 0s;  // Patroni's, or zero while it is unknown
  bool upstream_proved = false;
  bool has_settings = false;  // an agent of an earlier release sends none
  settings::ProcessSettings settings;

  bool operator==(const SiblingHeartbeat&) const = default;
};

}  // namespace hush::machines
