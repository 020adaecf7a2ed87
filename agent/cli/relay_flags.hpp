#pragma once

#include <map>

#include "cli/command.hpp"
#include "sidecar/relay/config.hpp"

// What the commands `agent` and `spare` have in common.
namespace hush::cli {

Setter into_path(std::filesystem::path& target);

// For --injected, which stands for all that is the same in every injected pod.
Setter injected_flag(relay::RelayConfig& config, std::function<void()> also = nullptr);

// The flags of settings::table() that the agent or the spare takes, with their defaults set. `setters` are
// for those that are neither live nor part of `config`.
std::vector<Flag> sidecar_flags(relay::RelayConfig& config, bool for_spare,
                                std::map<std::string_view, Setter> setters);

// A flag that was given badly is not also reported as missing.
void report_missing(std::vector<std::string>& errors, std::string_view flag, const std::string& cause);

// Sets up the log, and fills in the API server's addresses that come from the pod.
void complete_config(relay::RelayConfig& config, std::vector<std::string>& errors);

}  // namespace hush::cli
