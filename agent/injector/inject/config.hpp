#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "injector/inject/address.hpp"
#include "injector/inject/preset.hpp"
#include "injector/inject/settings.hpp"

namespace hush::inject {

// What is the same for every pod. A pod's annotations override parts of it.
struct Config {
  // Where pods reach the API server: the cluster IP of the Service `kubernetes`.
  net::Address api;
  std::string image;
  std::string image_pull_policy = "IfNotPresent";
  std::vector<std::string> image_pull_secrets;
  // `requests` and `limits`, always for both CPU and memory. `reserved` is the most to request where a pod's
  // class or a LimitRange ties the request to the limit; the limit is lowered to suit it.
  json::value resources;
  bool spare = true;
  // Laid over what is given for the agent, so that whatever admits the agent admits the spare.
  json::value spare_resources;
  std::uint16_t metrics_port = 9547;
  std::uint16_t peer_port = 9548;
  PostgresLogin postgres;
  AgentSettings agent;
  DsnCheck check_dsn = nullptr;
  // The user's, then the built-in ones. Shared, because a Config is copied for every pod.
  std::shared_ptr<const std::vector<Preset>> presets;
  // Those of the pod's namespace, if the caller can see them. Otherwise the pod's containers show what is
  // allowed.
  std::optional<std::vector<json::value>> limit_ranges;
};

// The defaults with a YAML or JSON text laid over them; it may be empty. Throws Failure.
Config parse_config(std::string_view text, const net::Address& api, DsnCheck check_dsn = nullptr);

}  // namespace hush::inject
