#pragma once

#include "cli/command.hpp"

namespace hush::cli {

Command spare_command();

}  // namespace hush::cli
