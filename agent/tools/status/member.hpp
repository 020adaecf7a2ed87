#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"
#include "base/names.hpp"
#include "tools/status/pod.hpp"

namespace hush::status {

// The kinds of object in which agents publish, and the label that they all carry.
struct StoreResource {
  std::string_view group_version;
  std::string_view resource;
};
inline constexpr std::array<StoreResource, 2> kStores{
    {{"coordination.k8s.io/v1", "leases"}, {"v1", "configmaps"}}};
inline std::string report_selector() {
  return std::string(kManagedByLabel).append("=").append(kSidecar);
}

// Reasons not to be hushed that no agent can report of itself. `join` finds them in the pods.
inline constexpr std::string_view kNoAgent = "no_agent";
inline constexpr std::string_view kNoReport = "no_report";
inline constexpr std::string_view kAgentDown = "agent_down";
inline constexpr std::string_view kAbsent = "absent";
inline constexpr std::string_view kNoPod = "no_pod";
inline constexpr std::string_view kPodGone = "pod_gone";

// One agent's report: see proto/member_status.proto.
struct Member {
  std::string name_space;
  std::string name;
  std::string owner_uid;  // of the pod, unless the report was orphaned
  bool readable = false;  // if not, the report says nothing of what follows

  std::string cluster;
  std::string role;
  std::string state;
  std::optional<std::uint32_t> timeline;
  std::optional<std::uint64_t> lag_bytes;
  std::optional<std::uint32_t> lag_seconds;
  std::string agent_version;
  bool hushed = false;
  std::string reason;
  std::string reason_peer;
  WallTime reported_at;
  std::chrono::seconds heartbeat{};

  // The format does not require these.
  std::string reason_verdict;
  std::string mode;
  std::string mode_source;
  std::vector<std::string> ignored_settings;
  std::string spare;
  std::vector<std::string> absent_peers;

  std::optional<PodSummary> pod;  // once joined with it
  // What is wrong with its cluster as a whole, or "".
  std::string cluster_fault;

  std::string qualified_name() const { return name_space + "/" + name; }
  std::chrono::seconds age(WallTime now) const;
  bool stale(WallTime now) const;
  // The mode is off, but the agent has not confirmed that Patroni's connections have left our containers.
  bool is_switching_off() const { return mode == "off" && reason != "off"; }
  // False if an earlier pod of that name left the report behind.
  bool is_about(const PodSummary& current) const;

  bool operator==(const Member&) const = default;
};

// From a Lease or a ConfigMap. Nothing if the object is not an agent's `<pod>-hush`.
std::optional<Member> read_member(JsonView object);

// The qualified names of the members that a fresh report calls absent.
std::set<std::string> absent_members(const std::vector<Member>& reports, WallTime now);

}  // namespace hush::status
