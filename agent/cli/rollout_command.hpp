#pragma once

#include "cli/command.hpp"

namespace hush::cli {

Command rollout_command();

}  // namespace hush::cli
