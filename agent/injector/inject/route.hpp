#pragma once

#include <string_view>

#include "base/json_edit.hpp"
#include "injector/inject/address.hpp"

namespace hush::inject {

// Whether the pod lets the gate listen on this port already, with no change to its sysctls.
bool allows_port(JsonView spec, std::uint16_t port);

// Sends the API requests of one container to the gate, and to the API server itself when nothing listens
// there. That fallback takes an IP address: for an API server known only by name, there is just the gate.
void route_through_gate(json::value& pod, std::string_view container, const net::Address& api);

}  // namespace hush::inject
