#pragma once

#include <string_view>
#include <vector>

#include "sidecar/relay/config.hpp"

namespace hush::relay {

// The address, other than loopback, that the pod's /etc/hosts gives for the gate's name.
std::optional<net::Address> find_fallback(std::string_view hosts, std::uint16_t port);

// The API server's addresses, in the order in which the relay tries them. A wrong --upstream must not cut
// Patroni off, so it comes late until a worker has proved it. Names come last: Patroni's handshake says
// `kubernetes`, which a load balancer that routes by that name does not know.
std::vector<net::Address> routes(const RelayConfig& config, bool upstream_proved);

}  // namespace hush::relay
