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
  // The agent is being taken out, so nothing may be expected of it.
  bool removing = false;
};

struct Trouble {
  std::string text;
  // Empty if it is about the cluster.
  std::string member;
  // It follows a recent change, perhaps by an earlier run, so it is worth waiting for.
  bool passing = false;
  // One of our own containers is the cause, or may be.
  bool ours = false;
};

// Empty if there is a leader, and every other member streams from it and has caught up.
std::vector<Trouble> find_troubles(const Cluster& cluster, const Limits& limits, status::WallTime now);

// What is wrong with the member's pod, Patroni or PostgreSQL, leaving our own containers aside.
std::optional<Trouble> database_trouble(const Cluster& cluster, const Member& member, const Limits& limits,
                                        status::WallTime now);

// Whether there is evidence that Patroni does not run in the member's pod.
bool is_patroni_down(const Cluster& cluster, const Member& member);

// Whether one of our containers was given a new image, and the kubelet is not going to restart it.
bool ignores_upgrade(const Member& member, const Limits& limits, status::WallTime now);

bool is_switching_over(const Cluster& cluster);

// Why a person has the say over the cluster just now, or "".
std::string why_hands_off(const Cluster& cluster);

// Why an operator or a StatefulSet has, or "".
std::string why_rolled_by_others(const Cluster& cluster);

// The best healthy member to switch over to now, or null.
const Member* choose_candidate(const Cluster& cluster, const Limits& limits, status::WallTime now);

// Changes with the leader, with any pod, container or PostgreSQL that comes or goes, and when somebody else
// pauses the cluster, rolls it or asks for a switchover.
std::string fingerprint(const Cluster& cluster);

}  // namespace hush::rollout
