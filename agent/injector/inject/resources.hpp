#pragma once

#include <optional>

#include "base/json_edit.hpp"
#include "injector/inject/config.hpp"

namespace hush::inject {

struct SidecarResources {
  json::value agent;
  // Nothing if the spare is not wanted, or there is no room for it.
  std::optional<json::value> spare;
};

// Returns the configured resources, adjusted to keep the pod's quality-of-service class and to fit the
// LimitRanges. Returns nothing if they leave no room for the agent.
std::optional<SidecarResources> sidecar_resources(JsonView spec, const Config& config);

// Returns the resources of the init container that waits: the agent's, but never more than Patroni's. It ends
// before Patroni starts, so it then adds nothing to what the pod needs.
json::value wait_resources(JsonView agent, JsonView patroni);

}  // namespace hush::inject
