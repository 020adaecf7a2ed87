#pragma once

#include "cli/command.hpp"

namespace hush::cli {

Command status_command();

}  // namespace hush::cli
