#pragma once

#include "tools/doctor/facts.hpp"

namespace hush::doctor {

// Whether the programs in Patroni's container, such as a callback's kubectl, would still get past an HTTP
// proxy once the API server's name is ours. `admitted` is the pod with the agent. It reads no Secret.
Task<Issues> check_proxy(cluster::Session& session, const PatroniPod& pod, JsonView admitted);

}  // namespace hush::doctor
