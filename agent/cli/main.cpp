#include <exception>
#include <iostream>

#include "cli/agent_command.hpp"
#include "cli/churn_command.hpp"
#include "cli/command.hpp"
#include "cli/completion_command.hpp"
#include "cli/doctor_command.hpp"
#include "cli/inject_command.hpp"
#include "cli/rollout_command.hpp"
#include "cli/spare_command.hpp"
#include "cli/status_command.hpp"
#include "cli/version_command.hpp"
#include "cli/wait_command.hpp"
#include "cli/webhook_command.hpp"

int main(int argc, char** argv) try {
  using namespace hush::cli;
  std::vector<Command> commands;
  commands.push_back(agent_command());
  commands.push_back(spare_command());
  commands.push_back(wait_command());
  commands.push_back(inject_command());
  commands.push_back(webhook_command());
  commands.push_back(churn_command());
  commands.push_back(status_command());
  commands.push_back(doctor_command());
  commands.push_back(rollout_command());
  commands.push_back(version_command());
  commands.push_back(completion_command());
  if (answer_completion(commands, {argv, argv + argc})) return 0;
  return dispatch(commands, {argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::cerr << "patroni-hush: " << hush::printable(error.what()) << '\n';
  return 1;
}
