#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tools/churn/tracker.hpp"

namespace hush::churn {

// In the order of the report.
enum class Pattern : std::uint8_t {
  patroni_position,
  patroni_position_despite_agent,
  patroni_endpoint_slice,
  fight,
  self_undo,
  set_and_removed,
  flip_by_unknown,
  shared_status,
  shared_status_applied,
  renewal,
  agent_report,
};

// One pattern with the same managers, over all the objects that show it.
struct Finding {
  Pattern pattern = Pattern::renewal;
  std::vector<std::string> managers;
  std::vector<std::string> fields;
  std::vector<std::string> objects;
  std::size_t writes = 0;      // that belong to the pattern
  std::size_t all_writes = 0;  // to these objects
};

struct Explanation {
  std::string_view id;  // for programs
  std::string_view title;
  std::string summary;
  std::string remedy;
  bool expected = false;  // nothing is wrong
};

// Keeps them in the order of the report, and joins those with the same pattern and managers.
void add_finding(std::vector<Finding>& findings, const Finding& part);

std::vector<Finding> find_patterns(const Tracker& tracker);

Explanation explain(const Finding& finding);

}  // namespace hush::churn
