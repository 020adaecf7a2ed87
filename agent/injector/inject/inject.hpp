#pragma once

#include <optional>
#include <string>

#include "injector/inject/plan.hpp"

namespace hush::inject {

struct Outcome {
  // If skipped, the pod as it was, with the reason in an annotation.
  json::value pod;
  // Empty if skipped.
  std::string preset;
  std::optional<Skip> skipped;
};

// Adds the agent to a pod or a pod template, whether it has opted in or not. A second call restores what the
// sidecars need, and keeps what others have changed. A malformed pod is skipped.
Outcome inject(const json::value& pod, const Config& config, Stage stage);

// Puts back the `restartPolicy` of our sidecars, which a webhook built for an older Kubernetes drops.
// Without it the pod is refused.
json::value keep_as_sidecars(json::value pod);

// Whether the pod's own label or annotation says "false", which outweighs any opt-in.
bool opted_out(const json::value& pod);

// The rule that the chart's webhook selectors spell out. `namespace_label` is the value of
// patroni-hush/inject there.
bool opted_in(const json::value& pod, std::string_view namespace_label);

}  // namespace hush::inject
