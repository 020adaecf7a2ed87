#include <exception>
#include <iostream>

#include "cli/command.hpp"

int main(int argc, char** argv) try {
  using namespace hush::cli;
  std::vector<Command> commands;
  return dispatch(commands, {argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::cerr << "patroni-hush: " << hush::core::printable(error.what()) << '\n';
  return 1;
}
