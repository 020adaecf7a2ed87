#pragma once

#include "net/stream.hpp"
#include "sidecar/relay/config.hpp"

// With bypass_api_service, the first request of a Patroni that starts is for the API servers' own addresses.
// If it were relayed, Patroni would dial those for as long as it runs, and never come back to the gate.
namespace hush::relay {

// The gate's identity, if this pod's Patroni has ever asked the gate for those addresses.
std::optional<net::TlsContext> identity_to_refuse_bypass(const RelayConfig& config);

// Opens the connection, and refuses that request as the gate does. Any other gets no answer, so its caller
// tries again.
Task<> refuse_bypass(net::Stream client, net::TlsContext tls);

}  // namespace hush::relay
