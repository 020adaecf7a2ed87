#pragma once

#include <string_view>

namespace hush {

std::string_view version();

}  // namespace hush
