#pragma once

#include <string_view>

namespace hush::core {

std::string_view version();

}  // namespace hush::core
