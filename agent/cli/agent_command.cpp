#include <array>
#include <cstdlib>
#include <memory>

#include <unistd.h>

#include "base/files.hpp"
#include "base/names.hpp"
#include "cli/commands.hpp"
#include "cli/relay_flags.hpp"
#include "sidecar/probe/postgres.hpp"
#include "sidecar/supervisor/supervisor.hpp"
#include "sidecar/worker/memory_limit.hpp"

namespace hush::cli {
namespace {

namespace fs = std::filesystem;
using Errors = std::vector<std::string>;
using worker::AgentConfig;

Result<std::string> parse_name(std::string_view text) {
  const auto name = trim(text);
  const bool fits =
      !name.empty() && name.size() <= 253 && std::isalnum(static_cast<unsigned char>(name.front())) != 0;
  if (fits && name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") == std::string_view::npos)
    return std::string(name);
  return Error{in_quotes(text) + " is not a Kubernetes name; use lower-case letters, digits, - and ."};
}

void use_injectors_layout(AgentConfig& config) {
  config.service_account_dir = kAccountDir;
  config.trust_dir = kTrustDir;
  // The injector cannot see into Patroni's `envFrom`, so it asks each source for the superuser's name.
  constexpr int kMostSources = 64;
  for (int number = 0; number < kMostSources; ++number) {
    const char* name = std::getenv(fmt::format("HUSH_SUPERUSER_{}", number).c_str());
    if (name != nullptr && *name != '\0') ::setenv("PGUSER", name, 1);
  }
}

std::vector<Flag> flags_for(AgentConfig& config) {
  auto& patroni = config.patroni;
  const auto checked_dsn = [](std::string_view text) {
    return probe::check_dsn(text).map([&] { return std::string(text); });
  };
  return sidecar_flags(config, false,
                       {
                           {"patroni-ca", into(patroni.ca_file)},
                           {"patroni-cert", into(patroni.certificate_file)},
                           {"patroni-key", into(patroni.key_file)},
                           {"postgres-dsn", into(config.settings.postgres_dsn, checked_dsn)},
                           {"injected", injected_flag(config, [&config] { use_injectors_layout(config); })},
                           {"pod-name", into(config.pod_name, parse_name)},
                           {"namespace", into(config.name_space, parse_name)},
                           {"peer-listen", into(config.peer_listen, net::parse_listen_address)},
                           {"metrics-listen", into(config.metrics_listen, net::parse_listen_address)},
                           {"service-account-dir", into_path(config.service_account_dir)},
                           {"trust-dir", into_path(config.trust_dir)},
                           {"memory-limit", into(config.memory_limit, parse_size)},
                       });
}

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

void check_folders(AgentConfig& config, Errors& errors) {
  for (const auto* name : {"token", "ca.crt"}) {
    const auto content = os::read_file(config.service_account_dir / name);
    if (!content) errors.push_back("--service-account-dir: " + content.error().message);
  }
  std::error_code absent;
  if (fs::equivalent(config.trust_dir, config.service_account_dir, absent)) {
    errors.emplace_back("--trust-dir: it is the service account's folder; use an empty folder of its own");
    config.trust_dir.clear();
  }
  if (!config.state_dir.empty() &&
      (config.state_dir == config.trust_dir || fs::equivalent(config.state_dir, config.trust_dir, absent))) {
    errors.emplace_back(
        "--state-dir: it is the trust dir, where Patroni could read the keys; use a folder of its own");
    config.state_dir.clear();
  }
}

// Fills in the defaults that come from the pod, and checks the flags against each other.
void complete(AgentConfig& config, Errors& errors) {
  if (config.pod_name.empty()) config.pod_name = host_name();
  if (config.name_space.empty()) {
    const auto content = os::read_file(config.service_account_dir / "namespace");
    const auto name = content ? parse_name(*content) : content;
    if (name) config.name_space = *name;
    if (!name) report_missing(errors, "--namespace", "it is not given, and " + name.error().message);
  }
  complete_config(config, errors);
  if (!config.memory_limit) config.memory_limit = worker::default_memory_limit("/sys/fs/cgroup");
  if (!config.patroni.key_file.empty() && config.patroni.certificate_file.empty())
    errors.emplace_back("--patroni-key: it needs --patroni-cert");
  check_folders(config, errors);
}

int run(AgentConfig config, Errors errors) {
  complete(config, errors);
  if (!errors.empty() && !config.fail_open) return report_usage_errors("agent", errors);
  for (const auto& error : errors) log::error("{}; running without a worker", error);
  const auto ended = supervisor::run(std::move(config), !errors.empty());
  if (!ended) log::error("{}", ended.error().message);
  return ended ? 0 : 1;
}

}  // namespace

Command agent_command() {
  const auto config = std::make_shared<AgentConfig>();
  return {
      .name = "agent",
      .summary = "Run beside Patroni, and keep its pod still",
      .footer =
          "Every flag has an environment twin: --lag-threshold is HUSH_LAG_THRESHOLD. The flag wins.\n"
          "Sizes: 16Mi, 16MiB, 16MB. Durations: 90s, 2m, 2min.\n\n"
          "Settings that name no file, folder or port can be changed while the agent runs:\n"
          "  kubectl annotate --overwrite pod NAME patroni-hush/mode=relay\n"
          "  patronictl edit-config -s hush.mode=relay\n\n"
          "Exit status: 0 after SIGTERM, 1 if it cannot start, 2 for bad configuration.",
      .flags = flags_for(*config),
      .run = [config] { return run(*config, {}); },
      .reads_environment = true,
      .run_with_errors = [config](const Errors& errors) { return run(*config, errors); },
  };
}

}  // namespace hush::cli
