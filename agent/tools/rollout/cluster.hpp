#pragma once

#include "base/json.hpp"
#include "tools/database/server.hpp"
#include "tools/snapshot/cluster.hpp"

// The shared snapshot of a cluster, with what only a rollout needs to know.
namespace hush::rollout {

using snapshot::Container;
using snapshot::Identity;
using snapshot::Member;
using snapshot::Pod;
using snapshot::value_of;
using snapshot::WallTime;

// The ID of the container that an upgrade in place is to end, and when that was asked for. By these any later
// run can tell whether the kubelet has got round to it.
inline constexpr std::string_view kRestartingAnnotation = "rollout.patroni-hush/restarting";
inline constexpr std::string_view kRestartingSinceAnnotation = "rollout.patroni-hush/restarting-since";

// A member's objects, and the pod that would replace it. Any of them may be null.
struct Manifests {
  boost::json::value pod;
  boost::json::value stateful_set;
  boost::json::value next;
};

// Whether a member's data and WAL outlive its pod.
struct Storage {
  // With `partly_lost` the data directory stays, but PostgreSQL cannot start from it.
  enum class Fate : std::uint8_t { kept, unknown, partly_lost, lost };
  Fate fate = Fate::unknown;
  // Unless it is kept: "its data directory /data is on the volume scratch, which ends with the pod".
  std::string why;
};

struct Details {
  // If the database gave no answer, its clients are those that Patroni lists.
  database::Server server;
  Storage storage;
  // Whether its kubelet restarts a sidecar that is given a new image, if that is known.
  std::optional<bool> restarts_sidecars;
};

// One that replaces outdated pods by itself, and has not been paused.
enum class Operator : std::uint8_t { none, pgo, percona };

struct Cluster : snapshot::Cluster {
  std::map<std::string, Details> details;  // by the members' names
  Operator active_operator = Operator::none;
  // Nobody has taken or renewed the leader lock for a whole `ttl`, as timed by our own clock.
  bool abandoned = false;

  const Details& about(const Member& member) const;
  // The member that it gets its WAL from, or null.
  const Member* upstream_of(const Member& member) const;
  // Whether the member has no pod, and will get none until a container of ours in an earlier one is mended.
  bool is_held_back(const Member& member) const;
};

// Whether their StatefulSet makes no pod for `later` while that of `earlier` is not Ready.
bool comes_before(const Member& earlier, const Member& later);

// The agent or the spare, by its name. Null if the member has none.
const Container* our_container(const Member& member, std::string_view name);
// One of those that cannot start, or null.
const Container* stuck_container(const Member& member);
// Whether the container has been given another image, and still runs the old one.
bool awaits_restart(const Pod& pod, const Container& container);
// Whether it runs, and is not about to be restarted.
bool is_up(const Pod& pod, const Container& container);

// In a manifest. Empty if it has no such container.
std::string image_of(JsonView pod, std::string_view container);
// The agent's image as the chart names it, before any mirror.
std::string requested_image(JsonView pod);

}  // namespace hush::rollout
