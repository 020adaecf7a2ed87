#pragma once

#include "cli/command.hpp"

namespace hush::cli {

Command wait_command();

}  // namespace hush::cli
