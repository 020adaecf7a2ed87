#pragma once

#include <string>

#include "base/units.hpp"
#include "tools/rollout/cluster.hpp"

// The bodies of the requests that a rollout makes.
namespace hush::rollout {

// The pod that the member's StatefulSet would make, but for its name, which is taken. For a dry run.
boost::json::value successor_of(const Member& member);

// A pod that runs `image` with --version on the member's node, which leaves the image there. It is owned by
// `lock`, and has none of the member's labels. With `scheduled` it goes through the scheduler, which tells
// whether the node takes such pods just now.
boost::json::value trial_pod(const Member& member, JsonView wanted, const std::string& image, bool scheduled,
                             JsonView lock);

boost::json::value eviction_of(JsonView pod);

// A strategic merge patch. With `restarts`, it notes which container has to end.
boost::json::value image_patch(JsonView pod, const std::string& container, const std::string& image,
                               bool restarts);

// Patroni's failover key, as patronictl writes it when the REST API is out of reach: a whole object, or a
// merge patch for the one that exists. With no candidate it withdraws the request.
boost::json::value switchover_request(const Cluster& cluster, const std::string& candidate);

// The Lease that keeps other runs off a cluster. It replaces `earlier`, if that exists.
boost::json::value lock_lease(const std::string& name, const std::string& holder, Duration length,
                              status::WallTime now, JsonView earlier);

// A JSON patch that fails unless `holder` still has the Lease.
boost::json::value lock_renewal(const std::string& holder, status::WallTime now);

// Options that delete the object only if it is still as it was read.
boost::json::value delete_unchanged(JsonView object);

}  // namespace hush::rollout
