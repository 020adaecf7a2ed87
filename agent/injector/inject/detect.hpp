#pragma once

#include <variant>
#include <vector>

#include "injector/inject/preset.hpp"
#include "injector/inject/skip.hpp"

namespace hush::inject {

struct Detected {
  const Preset* preset;
  JsonView container;
};

// Which container of a pod runs Patroni on Kubernetes, and which preset describes it.
std::variant<Detected, Skip> detect(JsonView pod, const std::vector<Preset>& presets);

}  // namespace hush::inject
