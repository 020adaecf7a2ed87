#pragma once

#include <string>

#include "injector/inject/sidecar.hpp"

namespace hush::inject {

// 8 hexadecimal digits. The order of keys and the spelling of resource quantities make no difference,
// because the API server changes both.
std::string hash_of(const json::value& value);

// A hash of what this pod gains. It leaves out the image, the settings, and what is only copied from the pod,
// such as a user that OpenShift picks by who creates the pod.
struct Stamp {
  std::string wiring;  // arguments, variables, mounts, volumes and the route
  std::string sizing;  // resources and the like, which follow what other admission rules do to the pod

  [[nodiscard]] std::string text() const { return wiring + sizing; }
};

Stamp stamp_of(const Sidecar& sidecar, const Plan& plan);

}  // namespace hush::inject
