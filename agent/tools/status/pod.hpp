#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"

namespace hush::status {

using WallTime = std::chrono::system_clock::time_point;

// A standby's replication state, beside Patroni's own "in archive recovery".
inline constexpr std::string_view kStreaming = "streaming";
inline constexpr std::string_view kNotStreaming = "not streaming";
// Patroni before 3.0.4 does not say. Only the member that sends the WAL knows.
inline constexpr std::string_view kReplicationUnknown = "unknown";

// The little that is kept of each pod, of which a cluster may have tens of thousands.
struct PodSummary {
  std::string name_space;
  std::string name;
  std::string uid;
  WallTime created;
  std::string node;
  bool ready = true;  // unless the kubelet or the node's controller says otherwise
  std::string stateful_set;

  // Whether Patroni keeps a member's status on it, or it was given an agent in order to.
  bool is_member = false;
  std::string cluster;
  // The members that share one leader: the cluster with its Citus group, or else the StatefulSet, or "".
  std::string database;
  std::string patroni_container;
  std::string patroni_down;  // why that container is not running, or ""

  // From Patroni's status. The state is empty if Patroni has written none.
  std::string role;
  std::string state;
  std::optional<std::uint32_t> timeline;
  std::string replication;  // of a standby that runs
  bool may_use_archive = false;
  bool may_be_delayed = false;  // it never leads, so its replay may be behind on purpose
  bool paused = false;
  std::string api_url;

  bool has_agent = false;
  std::string image;  // the agent's
  bool agent_down = false;
  bool spare_down = false;

  bool leads() const { return role == "primary" || role == "standby_leader"; }
  bool operator==(const PodSummary&) const = default;
};

PodSummary summarise(JsonView pod);
// Takes Patroni's status from the pod's annotation, or from its answer to GET /patroni.
void take_status(PodSummary& pod, JsonView status);
bool is_finished(JsonView pod);
// Patroni's scope, by the label that it puts on its pods and its other objects. Empty if that is not known.
std::string scope_of(JsonView object);
// Whether Kubernetes keeps this EndpointSlice as a copy of an Endpoints object, annotations included.
bool is_mirrored_slice(JsonView object);

struct SetSummary {
  std::string name_space;
  std::string name;
  std::string cluster;
  std::string database;
  bool runs_patroni = false;  // by its template
  std::int64_t first_ordinal = 0;
  std::int64_t wanted = 0;
  std::int64_t existing = 0;
};

// Nothing for a StatefulSet that is being deleted.
std::optional<SetSummary> summarise_set(JsonView stateful_set);
// The names of the members that the StatefulSet should have, given all members in its namespace.
std::vector<std::string> missing_pods(const SetSummary& set, const std::vector<const PodSummary*>& members);

// The injector adds init containers. One that was added by hand may be a regular one.
JsonView container_of(JsonView pod, std::string_view name);
JsonView container_status_of(JsonView pod, std::string_view name);
// The name of the container that probably runs Patroni, in a pod that no preset knows.
std::string likeliest_container(JsonView pod);
// The kubelet's reason, such as "CrashLoopBackOff". Empty if the container runs or has yet to start.
std::string why_down(JsonView container_status);

}  // namespace hush::status
