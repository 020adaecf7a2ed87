#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "net/address.hpp"
#include "sidecar/probe/patroni.hpp"
#include "sidecar/probe/postgres.hpp"
#include "sidecar/publish/object.hpp"
#include "sidecar/rules/settings.hpp"

namespace hush::worker {

// The agent's flags.
struct AgentConfig {
  std::string pod_name;
  std::string name_space;
  net::Address listen{"127.0.0.1", 443};
  net::Address peer_listen{"", 9548};
  net::Address metrics_listen{"", 9547};
  std::optional<net::Address> upstream;
  std::optional<net::Address> upstream_in_environment;  // where Patroni would go without the agent
  std::filesystem::path service_account_dir = "/var/run/secrets/kubernetes.io/serviceaccount";
  std::filesystem::path trust_dir;
  std::filesystem::path state_dir;
  probe::PatroniOptions patroni;
  std::optional<probe::Dsn> postgres;
  publish::Store store = publish::Store::lease;
  Duration min_interval = 10s;
  Duration shutdown_timeout = 60s;
  rules::Settings settings;
  bool fail_open = false;
};

}  // namespace hush::worker
