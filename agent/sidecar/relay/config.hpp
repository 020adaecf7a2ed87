#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "net/address.hpp"
#include "settings/settings.hpp"

namespace hush::relay {

// The flags that the agent and the spare have in common.
struct RelayConfig {
  net::Address listen{"127.0.0.1", 443};
  std::optional<net::Address> upstream;
  std::optional<net::Address> upstream_in_environment;  // where Patroni would go without the agent
  std::optional<net::Address> fallback;                 // where it goes when nothing listens
  std::filesystem::path state_dir;
  bool fail_open = false;
  settings::Settings settings;
  model::Labels annotations;  // the pod's, as they were when the container started

  // What holds until a worker has read the pod.
  settings::Settings first_settings() const { return settings::resolve(settings, {}, annotations).settings; }
};

}  // namespace hush::relay
