#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.hpp"

namespace hush::status {

using WallTime = std::chrono::system_clock::time_point;

// The kinds of object in which agents publish, and the label that they all carry.
struct StoreResource {
  std::string_view group_version;
  std::string_view resource;
};
inline constexpr std::array<StoreResource, 2> kStores{
    {{"coordination.k8s.io/v1", "leases"}, {"v1", "configmaps"}}};
inline constexpr std::string_view kReportSelector = "app.kubernetes.io/managed-by=patroni-hush";

// One agent's report: see proto/member_status.proto.
struct Member {
  std::string name_space;
  std::string name;
  bool readable = false;  // if not, all below is empty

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

  std::string qualified_name() const { return name_space + "/" + name; }
  std::chrono::seconds age(WallTime now) const;
  bool stale(WallTime now) const;

  bool operator==(const Member&) const = default;
};

// From a Lease or a ConfigMap. Nothing if the object is not an agent's `<pod>-hush`.
std::optional<Member> read_member(JsonView object);

}  // namespace hush::status
