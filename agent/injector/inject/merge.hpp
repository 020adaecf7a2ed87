#pragma once

#include "injector/inject/sidecar.hpp"

namespace hush::inject {

// Adds the sidecars, their volumes and the stamp to a pod. The pod may have them already, because the API
// server calls a webhook again after others have changed the pod. What those have changed is then kept,
// unless the sidecars could not run with it.
void merge_sidecar(json::value& pod, const Plan& plan, Stage stage);

}  // namespace hush::inject
