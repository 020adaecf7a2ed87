#include "tools/rollout/trial.hpp"

#include <fmt/core.h>

#include "tools/rollout/injection.hpp"
#include "tools/terminal/human.hpp"

namespace hush::rollout {

Trial judge_trial(JsonView pod, bool must_run, Clock::duration age, Duration timeout) {
  const JsonView scheduled = pod["status"]["conditions"].find("type", "PodScheduled");
  if (scheduled["reason"].text() == "Unschedulable")
    return {true, fmt::format("no pod can be scheduled ({})", scheduled["message"].text())};
  if (!must_run && pod["spec"]["nodeName"].exists()) return {true, ""};

  // Not the pod's phase: another webhook may have added a container that never ends.
  const JsonView status = pod["status"]["containerStatuses"].find("name", "trial");
  const std::string_view image = pod["spec"]["containers"].find("name", "trial")["image"].text();
  if (const auto code = status["state"]["terminated"]["exitCode"].integer())
    return {true, *code == 0 ? "" : fmt::format("{} does not run (exit code {})", image, *code)};
  if (const std::string stuck = why_stuck(status); !stuck.empty()) {
    const std::string_view message = status["state"]["waiting"]["message"].text();
    return {true,
            fmt::format("{} does not start ({}{}{})", image, stuck, message.empty() ? "" : ": ", message)};
  }
  if (pod["status"]["phase"].text() == "Failed")
    return {true, fmt::format("the kubelet refused a pod ({})", pod["status"]["message"].text())};
  if (age > timeout)
    return {true, fmt::format("{} did not run within {}", image, terminal::duration(timeout))};
  return {};
}

}  // namespace hush::rollout
