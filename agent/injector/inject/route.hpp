#pragma once

#include <string_view>

#include "base/documents/fields.hpp"
#include "injector/inject/address.hpp"

namespace hush::inject {

// Sends the API requests of one container to the gate, and to the API server itself when nothing listens
// there. That way round takes an IP address: for an API server known only by name, there is just the gate.
void route_through_gate(json::value& pod, std::string_view container, const ApiAddress& api);

}  // namespace hush::inject
