#pragma once

#include <string>

#include "tools/churn/report.hpp"
#include "tools/cluster/session.hpp"

namespace hush::churn {

struct Options {
  std::string resource = "pods";
  std::string name;  // empty for all
  Duration length = 60s;
  Duration window = 1s;
};

struct Outcome {
  Report report;
  // Why the watch ended early, unless that was Ctrl-C.
  std::string problem;
};

// Watches until the time is up or Ctrl-C, with a progress line if standard error is a terminal.
Task<Outcome> watch(cluster::Session& session, Options options);

}  // namespace hush::churn
