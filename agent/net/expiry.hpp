#pragma once

#include <cstdint>
#include <string_view>

#include "base/result.hpp"

namespace hush::net {

// When the last of the certificates in `pem` expires, in seconds since 1970.
Result<std::int64_t> last_expiry(std::string_view pem);

}  // namespace hush::net
