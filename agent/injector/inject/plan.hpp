#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "injector/inject/config.hpp"
#include "injector/inject/resources.hpp"
#include "injector/inject/skip.hpp"

namespace hush::inject {

enum class Stage : std::uint8_t {
  // A file or a template: Kubernetes has yet to add the token's volume.
  manifest,
  // A pod that Kubernetes has completed, as a webhook or a client sees it.
  admission,
};

// All that is decided about a pod before it is changed.
struct Plan {
  // With the preset's settings, and the pod's annotations that decide its shape.
  Config config;
  Preset preset;
  // Patroni's container, in the pod that the plan was made for.
  JsonView patroni;
  // The mount of the real service account, moved to the place where both containers will have it.
  json::value token_mount;
  net::Address upstream;
  SidecarResources resources;
};

// Throws Failure for a pod with fields of the wrong type.
std::variant<Plan, Skip> make_plan(JsonView pod, const Config& config, Stage stage);

}  // namespace hush::inject
