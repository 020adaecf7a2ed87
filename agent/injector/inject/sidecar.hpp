#pragma once

#include "injector/inject/plan.hpp"

namespace hush::inject {

struct Sidecar {
  // In the order in which they start: the spare, if there is one, and the agent.
  json::array containers;
  // The volumes that the pod must gain for them.
  json::array volumes;
};

Sidecar make_sidecar(JsonView spec, const Plan& plan);

}  // namespace hush::inject
