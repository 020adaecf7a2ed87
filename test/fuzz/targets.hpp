#pragma once

#include <map>
#include <string>
#include <string_view>

namespace hush::fuzz {

// Feeds any bytes to one parser. It throws std::logic_error if the result breaks one of that parser's rules.
using Target = void (*)(std::string_view input);

// By the name of each one's file in seeds/.
const std::map<std::string, Target>& targets();

}  // namespace hush::fuzz
