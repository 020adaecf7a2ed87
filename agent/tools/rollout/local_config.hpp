#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "base/json.hpp"

// What a pod's spec and its ConfigMaps say about the Patroni in it. Secrets are never read.
namespace hush::rollout {

// By their names. One that cannot be read is left out.
using ConfigMaps = std::map<std::string, boost::json::value>;

struct LocalConfig {
  // The name of Patroni's container, and of the injector's preset that matches the pod. Both may be empty.
  std::string container;
  std::string preset;
  // That container's variables. One that comes from a Secret, or differs from pod to pod, has no value.
  std::map<std::string, std::optional<std::string>> variables;
  // Patroni's own configuration, as opposed to the cluster's dynamic one.
  boost::json::value settings;
  // Whether `settings` is all of it. It is not if a script or a Secret provides the file.
  bool complete = false;

  // Replaces $(NAME) as the kubelet does. What cannot be replaced stays.
  [[nodiscard]] std::string expand(std::string_view text) const;
  // Empty if it is unset or has no value.
  [[nodiscard]] std::string variable(const std::string& name) const;
};

// Those that read_local_config() may need.
std::set<std::string> config_maps_of(JsonView pod);

LocalConfig read_local_config(JsonView pod, const ConfigMaps& config_maps);

}  // namespace hush::rollout
