#pragma once

#include "tools/snapshot/assess.hpp"

// The parts of assess(). Each judges one thing by itself, and leaves `member` empty in what it finds.
namespace hush::snapshot {

using Found = std::optional<Finding>;

// The first thing that is wrong with a member's pod, Patroni or PostgreSQL.
Found member_fault(const Cluster& cluster, const Member& member, const Criteria& criteria);
// For a container that runs just now, and is called `title`.
Found restart_fault(Fault fault, const Container& container, std::string_view title, WallTime now);

Found sidecar_fault(const Cluster& cluster, const Member& member, const Container& container);
// What an agent that runs says of itself and of its peers.
std::vector<Finding> agent_faults(const Cluster& cluster, const Member& member);

// Whether a Service that is meant for the primary sends new clients to it, and to no other member.
Found service_fault(const Cluster& cluster, const Service& service, const Member& leader);

}  // namespace hush::snapshot
