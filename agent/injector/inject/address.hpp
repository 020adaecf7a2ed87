#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "net/address.hpp"

// Addresses in the one spelling that Kubernetes takes for a host alias: an IP address in its canonical form,
// or a name in small letters.
namespace hush::inject {

std::optional<net::Address> parse_address(std::string_view host, std::uint16_t port);
std::optional<net::Address> parse_authority(std::string_view text);
std::optional<std::uint16_t> parse_port(std::string_view text);

// Where the gate listens: on loopback, with the family and the port of the API server.
net::Address gate_address(const net::Address& api);

// A name as Kubernetes allows it for hosts and for most objects.
bool is_dns_name(std::string_view text);

}  // namespace hush::inject
