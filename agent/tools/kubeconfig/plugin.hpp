#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "tools/kubeconfig/access.hpp"

namespace hush::kubeconfig {

struct Credential {
  std::string token;
  std::optional<net::Identity> identity;
  std::optional<std::chrono::system_clock::time_point> expiry;
};

// Runs the plugin to its end. It shares our standard error, and our terminal if there is one, because it
// may have to show a login prompt.
Result<Credential> run_plugin(const Plugin& plugin, Environment environment);

}  // namespace hush::kubeconfig
