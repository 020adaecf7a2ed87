#include <exception>
#include <iostream>

#include <malloc.h>

#include "cli/command.hpp"
#include "cli/commands.hpp"
#include "cli/completion_command.hpp"
#include "cli/inject_command.hpp"

namespace {

// For the commands that run in every database pod, for months. By default glibc keeps freed memory for reuse,
// up to twice the largest block that it has ever seen, such as a list of pods.
hush::cli::Command with_small_heap(hush::cli::Command command) {
  command.run = [run = std::move(command.run)] {
    constexpr int kLargeBlock = 48 << 10;  // more than a request takes, so that requests cost no system call
    ::mallopt(M_MMAP_THRESHOLD, kLargeBlock);
    ::mallopt(M_TRIM_THRESHOLD, kLargeBlock);
    ::mallopt(M_TOP_PAD, 0);
    ::mallopt(M_MXFAST, 0);     // so that small free blocks merge
    ::mallopt(M_ARENA_MAX, 1);  // or the thread that looks up names gets a heap of its own
    ::malloc_trim(0);           // what parsing the command line has freed
    return run();
  };
  return command;
}

}  // namespace

int main(int argc, char** argv) try {
  using namespace hush::cli;
  std::vector<Command> commands;
  commands.push_back(with_small_heap(agent_command()));
  commands.push_back(with_small_heap(spare_command()));
  // A sidecar would keep the other commands' flags, and the holes that declaring them leaves in its heap.
  const std::string_view first = argc > 1 && !is_for_kubectl_completion(argv[0]) ? argv[1] : "";
  if (first == "agent" || first == "spare") return dispatch(commands, {argv + 1, argv + argc});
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
