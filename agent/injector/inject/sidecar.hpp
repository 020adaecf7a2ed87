#pragma once

#include "injector/inject/plan.hpp"

namespace hush::inject {

struct Sidecar {
  // In the order in which they start: the spare, if there is one, the agent, and the one that waits for it.
  json::array containers;
  // The volumes that the pod must gain for them.
  json::array volumes;
  // Whether they take the database's user although the pod does not name it.
  bool borrows_user = false;
};

Sidecar make_sidecar(JsonView spec, const Plan& plan);

}  // namespace hush::inject
