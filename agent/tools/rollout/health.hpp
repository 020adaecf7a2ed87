#pragma once

#include "tools/rollout/cluster.hpp"

// What the shared assessment means for a rollout: whether a cluster can bear a step.
namespace hush::rollout {

struct Limits {
  Bytes max_lag{std::uint64_t{16} << 20};
  // The longest wait for one step.
  Duration timeout = 10min;
  // The agent is being taken out, so nothing may be expected of it.
  bool removing = false;
  // No pod is replaced, so it does not matter how far the standbys are behind.
  bool in_place = false;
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
std::vector<Trouble> find_troubles(const Cluster& cluster, const Limits& limits);

// What is wrong with the member's pod, Patroni or PostgreSQL, leaving our own containers aside.
std::optional<Trouble> database_trouble(const Cluster& cluster, const Member& member, const Limits& limits);

// Whether a container of ours cannot start. A removal need not hurry for that while the pod stays Ready.
bool is_broken(const Member& member, const Limits& limits);

// Whether there is evidence that Patroni does not run in the member's pod. Silence is none.
bool is_patroni_down(const Cluster& cluster, const Member& member);

// Whether one of our containers was given a new image, and the kubelet is not going to restart it.
bool ignores_upgrade(const Cluster& cluster, const Member& member, const Limits& limits);

// Why the database does not serve its clients just now, with the cure if there is one.
std::optional<std::string> find_outage(const Cluster& cluster);

// Changes with the leader, with any pod, container or PostgreSQL that comes or goes, and when somebody else
// pauses the cluster, rolls it or asks for a switchover. It depends only on the API server's objects.
std::string fingerprint(const Cluster& cluster, const Limits& limits);

// Who is about to replace this member: "its operator", "its StatefulSet", or nobody.
std::optional<std::string_view> who_replaces(const Cluster& cluster, const Member& member);

}  // namespace hush::rollout
