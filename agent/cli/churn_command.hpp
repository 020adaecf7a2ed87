#pragma once

#include "cli/command.hpp"

namespace hush::cli {

Command churn_command();

}  // namespace hush::cli
