#pragma once

#include "cli/command.hpp"

// The commands that offer other files nothing but themselves.
namespace hush::cli {

Command agent_command();
Command churn_command();
Command doctor_command();
Command rollout_command();
Command spare_command();
Command status_command();
Command version_command();
Command wait_command();
Command webhook_command();

}  // namespace hush::cli
