#pragma once

#include <string>
#include <vector>

#include "tools/churn/report.hpp"
#include "tools/churn/targets.hpp"
#include "tools/cluster/session.hpp"

namespace hush::churn {

struct Options {
  std::vector<Target> targets{{"pods"}};
  Duration length = 60s;
  Duration window = 1s;
};

struct Outcome {
  Report report;
  // Why the report is incomplete, or "".
  std::string problem;
  // What last broke a watch that was then made up for, or "".
  std::string interruption;
};

// Watches until the time is up or Ctrl-C, with a progress line if standard error is a terminal.
// Throws if there is nothing to report.
Task<Outcome> watch(cluster::Session& session, Options options);

}  // namespace hush::churn
