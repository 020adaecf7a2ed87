#pragma once

#include <cstdint>
#include <vector>

#include <boost/json/value.hpp>

#include "base/json.hpp"
#include "tools/doctor/check.hpp"

// What a namespace's NetworkPolicies mean for the agents. A network plugin's own kinds of policy are not
// seen.
namespace hush::doctor {

struct Network {
  boost::json::array policies;
  boost::json::value namespace_labels;
};

// The port on which a pod's agent listens for its peers.
std::int64_t peer_port(JsonView pod);

// For each direction in which the policies keep `from` from reaching the agent of `to`, a failure that names
// them, with a policy that would open the port.
Issues closed_peer_port(const Network& network, JsonView from, JsonView to);

// A failure for each direction in which only our own policies select the pod. They allow the agent's ports
// and no others, so they then cut the database off.
Issues isolated_by_us(const Network& network, JsonView pod);

}  // namespace hush::doctor
