#pragma once

#include <optional>
#include <string>
#include <vector>

#include "net/address.hpp"
#include "net/stream.hpp"

namespace hush::net {

// The IP addresses behind `address`, in their canonical spelling. A name is looked up on another thread.
Task<std::vector<Address>> resolve(Address address, Duration timeout);

// Tries all IP addresses behind `address`, but never `avoid`. The stream that is returned expires at the end
// of `timeout`, which bounds the handshake that usually follows.
Task<Stream> connect(Address address, Duration timeout, std::optional<Address> avoid = std::nullopt);

// Whether `ip` is an address of this host, or of this pod.
bool is_own_address(const std::string& ip);

}  // namespace hush::net
