#pragma once

#include "cli/command.hpp"

namespace hush::cli {

Command version_command();

}  // namespace hush::cli
