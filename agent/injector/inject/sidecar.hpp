#pragma once

#include "injector/inject/plan.hpp"

namespace hush::inject {

struct Sidecar {
  json::value container;
  // The volumes that the pod must gain for it.
  json::array volumes;
};

Sidecar make_sidecar(const json::value& spec, const Plan& plan);

}  // namespace hush::inject
