#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace hush::settings {

// How the chart checks a value, since Helm cannot call the program. It may refuse an odd spelling that the
// program takes, such as 600ms600ms, but must not accept what the program refuses.
struct ChartRule {
  std::string expected;               // completes "... must be"
  std::vector<std::string> required;  // regular expressions that must all be found
  std::vector<std::string> refused;   // and that must not be
};

// The kind of value that a setting takes.
struct Form {
  std::string_view placeholder;  // in --help; empty for a switch
  std::string_view choices;      // "lease|configmap"
  Result<> (*check)(std::string_view value) = nullptr;
  ChartRule (*chart_rule)() = nullptr;
};

extern const Form kSwitch, kName, kFile, kFolder, kAddress, kUrl, kSize;
extern const Form kMode, kStore, kLogLevel, kLogFormat;
extern const Form kDuration, kHeartbeat, kRefresh, kThreshold, kPatroniUrl, kDsn;

}  // namespace hush::settings
