#pragma once

#include <string>
#include <vector>

#include "base/units.hpp"
#include "tools/rollout/cluster.hpp"

// Whether a cluster can spare a member, and who could lead it.
namespace hush::rollout {

struct Limits {
  Bytes max_lag{std::uint64_t{16} << 20};
  // The longest wait for one step.
  Duration timeout = 10min;
};

struct Trouble {
  std::string text;
  // Empty if it is about the cluster.
  std::string member;
  // It follows a recent change, perhaps by an earlier run, so it is worth waiting for.
  bool passing = false;
  // One of our own containers is the cause.
  bool ours = false;
};

// Empty if there is a leader, and every other member streams from it and has caught up.
std::vector<Trouble> find_troubles(const Cluster& cluster, const Limits& limits, status::WallTime now);

// Why somebody else has the say over the cluster just now, or "".
std::string why_hands_off(const Cluster& cluster);

bool is_synchronous_standby(const Cluster& cluster, const Member& member);

// Whether the member's tags let a switchover go to it, once Patroni has made it a synchronous standby.
bool may_lead(const Cluster& cluster, const Member& member);

// The best member to switch over to now, or null.
const Member* choose_candidate(const Cluster& cluster, status::WallTime now);

// Whether commits would wait for as long as this replica is away.
bool is_needed_for_commits(const Cluster& cluster, const Member& replica);

// Changes with the leader, with any pod, container or PostgreSQL that comes or goes, and when somebody else
// pauses the cluster, rolls it or asks for a switchover.
std::string fingerprint(const Cluster& cluster);

}  // namespace hush::rollout
