#pragma once

#include "cli/command.hpp"

namespace hush::cli {

Command doctor_command();

}  // namespace hush::cli
