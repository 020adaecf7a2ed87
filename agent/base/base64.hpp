#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"

namespace hush {

std::string encode_base64(std::string_view data);
// White space is ignored.
Result<std::string> decode_base64(std::string_view text);

}  // namespace hush
