#include <memory>

#include "cli/commands.hpp"
#include "cli/relay_flags.hpp"
#include "sidecar/spare/spare.hpp"

namespace hush::cli {
namespace {

int run(relay::RelayConfig config, std::vector<std::string> errors) {
  complete_config(config, errors);
  if (config.state_dir.empty()) report_missing(errors, "--state-dir", "it is not given; use the agent's");
  if (!errors.empty() && !config.fail_open) return report_usage_errors("spare", errors);
  for (const auto& error : errors) log::error("{}", error);
  const auto ended = spare::run(config);
  if (!ended) log::error("{}", ended.error().message);
  return ended ? 0 : 1;
}

}  // namespace

Command spare_command() {
  const auto config = std::make_shared<relay::RelayConfig>();
  return {
      .name = "spare",
      .summary = "Hold Patroni's port while the agent is dead or paused",
      .footer =
          "Every flag has an environment twin: --state-dir is HUSH_STATE_DIR. The flag wins.\n"
          "Give the spare the same values as the agent.\n\n"
          "Exit status: 0 after SIGTERM, 1 if it cannot start, 2 for bad configuration.",
      .flags = sidecar_flags(*config, true, {{"injected", injected_flag(*config)}}),
      .run = [config] { return run(*config, {}); },
      .reads_environment = true,
      .run_with_errors = [config](const std::vector<std::string>& errors) { return run(*config, errors); },
  };
}

}  // namespace hush::cli
