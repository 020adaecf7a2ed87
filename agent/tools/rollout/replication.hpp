#pragma once

#include "tools/rollout/health.hpp"

// The part that each member plays in replication, by Patroni's rules.
namespace hush::rollout {

// Whether it replays WAL late on purpose.
bool is_delayed(const Cluster& cluster, const Member& member);
bool is_replay_paused(const Cluster& cluster, const Member& member);

// Whether a switchover may go to it, once it has caught up and Patroni has made it a synchronous standby.
bool may_lead(const Cluster& cluster, const Member& member);

// The best healthy member to switch over to now, or null.
const Member* choose_candidate(const Cluster& cluster, const Limits& limits);

// Whether Patroni's synchronous mode would be left with fewer standbys than `wanted` while `away` is gone.
bool lacks_standbys(const Cluster& cluster, const Member& away, std::int64_t wanted);

// The setting that would make commits wait for as long as this member is away.
std::optional<std::string_view> what_holds_commits(const Cluster& cluster, const Member& away);

// The member's replication clients and backups, but for the other members.
std::vector<database::Client> outside_clients(const Cluster& cluster, const Member& member);

// "debezium at 10.0.0.7"
std::string describe(const database::Client& client);

}  // namespace hush::rollout
