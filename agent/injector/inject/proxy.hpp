#pragma once

#include "base/json_edit.hpp"

namespace hush::inject {

// Adds the gate's name to a container's NO_PROXY and no_proxy. Those list the API server by its address, so a
// callback's kubectl would send what is meant for the gate to the proxy.
void exempt_gate_from_proxy(json::value& container);

}  // namespace hush::inject
