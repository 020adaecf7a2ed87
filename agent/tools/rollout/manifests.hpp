#pragma once

#include "tools/rollout/plan.hpp"

// The bodies of the requests that a rollout makes.
namespace hush::rollout {

void copy_fields(JsonView from, boost::json::value& to, std::initializer_list<std::string_view> keys);

// As Kubernetes writes a time.
std::string micro_time(WallTime time);

boost::json::value eviction_of(const std::string& name, const std::string& uid);

// A strategic merge patch for an upgrade. With `restarts`, it notes which container has to end.
boost::json::value image_patch(const Member& member, const Step& step, bool restarts, WallTime now);

// Patroni's failover key, as patronictl writes it when the REST API is out of reach: a whole object, or a
// merge patch for the one that exists. With no candidate it withdraws the request.
boost::json::value switchover_request(const Cluster& cluster, const std::string& candidate);

// An Event on the step's pod: that the step was taken, or else that the rollout has failed after it.
boost::json::value event_about(const Identity& identity, const Step& step, bool failed,
                               std::string_view message, WallTime now);

// Options that delete the object only if it is still as it was read.
boost::json::value delete_unchanged(JsonView object);

}  // namespace hush::rollout
