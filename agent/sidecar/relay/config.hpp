#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/units.hpp"
#include "net/address.hpp"

namespace hush::relay {

// The flags that the agent and the spare have in common.
struct RelayConfig {
  net::Address listen{"127.0.0.1", 443};
  std::optional<net::Address> upstream;
  std::optional<net::Address> upstream_in_environment;  // where Patroni would go without the agent
  std::optional<net::Address> fallback;                 // where it goes when nothing listens
  std::filesystem::path state_dir;
  Duration shutdown_timeout = 60s;
  bool fail_open = false;
};

}  // namespace hush::relay
