#pragma once

#include <cstdint>
#include <optional>

#include "tools/rollout/cluster.hpp"

// The part that each member plays in replication, by Patroni's rules.
namespace hush::rollout {

// As Patroni reads a switch in its configuration.
bool is_on(JsonView value);

// Whether it replays WAL late on purpose (recovery_min_apply_delay). That is read from its configuration. If
// the pod does not show that, a `nofailover` replica counts unless its replay is seen to keep up.
bool is_delayed(const Cluster& cluster, const Member& member, status::WallTime now);

// True too for a member that is tagged `nostream`.
bool streams(const Cluster& cluster, const Member& member);

// Never less than the truth by more than the agent's lag threshold. For a `nofailover` replica, what it has
// received counts. The cluster must have a leader.
std::optional<std::uint64_t> lag_of(const Cluster& cluster, const Member& member, status::WallTime now);

bool is_synchronous_standby(const Cluster& cluster, const Member& member);

// Whether a switchover may go to it, once Patroni has made it a synchronous standby.
bool may_lead(const Cluster& cluster, const Member& member, status::WallTime now);

// The best of `members` to switch over to now, or null.
const Member* best_candidate(const Cluster& cluster, const std::vector<const Member*>& members,
                             status::WallTime now);

// The setting that would make commits wait for as long as this member is away, or "".
std::string_view what_holds_commits(const Cluster& cluster, const Member& away, status::WallTime now);

}  // namespace hush::rollout
