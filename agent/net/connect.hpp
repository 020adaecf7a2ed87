#pragma once

#include <optional>
#include <string>
#include <vector>

#include "net/address.hpp"
#include "net/stream.hpp"

namespace hush::net {

// The IP addresses behind `address`, in their canonical spelling. A name is looked up on another thread.
Task<std::vector<Address>> resolve(Address address, Duration timeout);

// Tries each IP address behind `address` for `timeout`, but never `avoid`. The stream that is returned
// expires `timeout` after its attempt began, which bounds the handshake that usually follows.
Task<Stream> connect(Address address, Duration timeout, std::optional<Address> avoid = std::nullopt);

}  // namespace hush::net
