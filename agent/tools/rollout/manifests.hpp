#pragma once

#include <string>

#include "base/units.hpp"
#include "tools/rollout/cluster.hpp"

// The bodies of the requests that a rollout makes.
namespace hush::rollout {

void copy_fields(JsonView from, boost::json::value& to, std::initializer_list<std::string_view> keys);

// A reference to the Lease below, for an object that is to go with it.
boost::json::value owned_by_lock(JsonView lease);

boost::json::value eviction_of(JsonView pod);

// A strategic merge patch. With `restarts`, it notes which container has to end.
boost::json::value image_patch(JsonView pod, const std::string& container, const std::string& image,
                               bool restarts, status::WallTime now);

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
