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
  bool json = false;  // also for YAML, which holds the same data
  bool yaml = false;
  bool wide = false;
};

// `own`, followed by kubectl's -n, -A, -l and -o, and its flags for the cluster and the login.
std::vector<Flag> with_tool_flags(std::vector<Flag> own, ToolOptions& options);

// For the commands that pass Session::field_selector() on.
Flag field_selector_flag(ToolOptions& options);

// As JSON or YAML, whichever -o asks for.
std::string as_data(const boost::json::value& value, const ToolOptions& options);

Setter at_least(Duration shortest, Duration& target);

// Writes to standard output at once. Throws if that fails, so that a closed pipe ends a watch.
void print(std::string_view text);

}  // namespace hush::cli
