#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/command.hpp"

namespace hush::cli {

// Prints the script for a shell. The scripts ask `patroni-hush __complete WORD...` for candidates.
Command completion_command();

// The candidates for the last of `typed`, which may be empty. Nothing where a file's name belongs.
std::optional<std::vector<std::string>> complete(const std::vector<Command>& commands,
                                                 std::span<const std::string> typed);

bool is_for_kubectl_completion(std::string_view program);

// If the program was called by one of those scripts, or by kubectl as kubectl_complete-hush, answers and
// returns true. `arguments` begin with the program's name.
bool answer_completion(const std::vector<Command>& commands, const std::vector<std::string>& arguments);

}  // namespace hush::cli
