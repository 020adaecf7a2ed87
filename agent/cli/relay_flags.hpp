#pragma once

#include <map>

#include "cli/command.hpp"
#include "sidecar/relay/config.hpp"

// What the commands `agent` and `spare` have in common.
namespace hush::cli {

Setter into_path(std::filesystem::path& target);

// The flags of these settings, with the names, help and defaults of settings::table(). Sets the defaults.
std::vector<Flag> flags_from_table(const std::map<std::string_view, Setter>& setters);

// The flags that both commands take, apart from --state-dir, which only the spare requires.
std::vector<Flag> relay_flags(relay::RelayConfig& config);

// A flag that was given badly is not also reported as missing.
void report_missing(std::vector<std::string>& errors, std::string_view flag, const std::string& cause);

// Fills in the API server's addresses that come from the pod.
void complete_upstream(relay::RelayConfig& config, std::vector<std::string>& errors);

}  // namespace hush::cli
