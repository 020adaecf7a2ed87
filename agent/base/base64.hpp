#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"

namespace hush {

// White space is ignored.
Result<std::string> decode_base64(std::string_view text);

}  // namespace hush
