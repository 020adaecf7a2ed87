#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "base/units.hpp"
#include "cli/command.hpp"
#include "tools/cluster/session.hpp"

// What `churn`, `status` and `doctor` have in common.
namespace hush::cli {

struct ToolOptions {
  cluster::Scope scope;
  bool json = false;
};

// `own`, followed by kubectl's -n, -A, -l, -o, --context and --kubeconfig.
std::vector<Flag> with_tool_flags(std::vector<Flag> own, ToolOptions& options);

Setter at_least(Duration shortest, Duration& target);

// Writes to standard output at once. Throws if that fails, so that a closed pipe ends a watch.
void print(std::string_view text);

}  // namespace hush::cli
