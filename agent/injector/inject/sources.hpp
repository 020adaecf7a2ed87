#pragma once

#include "injector/inject/plan.hpp"

namespace hush::inject {

// What the agent's container needs in order to reach Patroni's REST API and PostgreSQL. All of it is optional
// to the kubelet, so a missing Secret never keeps the pod from starting.
struct Sources {
  // A value may refer to $(HUSH_POD_NAME).
  AgentSettings flags;
  json::array variables;
  json::array mounts;
  json::array volumes;
  bool uses_socket = false;
};

Sources find_sources(JsonView spec, const Plan& plan);

}  // namespace hush::inject
