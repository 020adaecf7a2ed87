#pragma once

#include "cli/command.hpp"

namespace hush::cli {

Command webhook_command();

}  // namespace hush::cli
