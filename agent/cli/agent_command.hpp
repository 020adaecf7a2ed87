#pragma once

#include "cli/command.hpp"

namespace hush::cli {

Command agent_command();

}  // namespace hush::cli
