#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "net/address.hpp"
#include "sidecar/probe/patroni.hpp"
#include "sidecar/relay/config.hpp"

namespace hush::worker {

// The agent's flags.
struct AgentConfig : relay::RelayConfig {
  std::string pod_name;
  std::string name_space;
  net::Address peer_listen{"", 9548};
  net::Address metrics_listen{"", 9547};
  std::filesystem::path service_account_dir = "/var/run/secrets/kubernetes.io/serviceaccount";
  std::filesystem::path trust_dir;
  probe::PatroniOptions patroni;
  std::optional<Bytes> memory_limit;  // the worker's
};

}  // namespace hush::worker
