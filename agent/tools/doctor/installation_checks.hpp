#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "tools/doctor/check.hpp"
#include "tools/doctor/facts.hpp"

namespace hush::doctor {

// From the cluster's version to the pods' containers: whether agents get to run at all.
std::vector<Check> check_installation(const Facts& facts);

// The three numbers of "v1.34.3-eks-4096722".
using Version = std::array<int, 3>;
std::optional<Version> parse_version(std::string_view text);

// The command that brings this pod's cluster up to date, in backquotes.
std::string rollout_command(const PatroniPod& pod);

Check check_version(const std::string& version);

// Whether one of our containers is an ordinary init container, which would hold Patroni back for ever.
bool lost_restart_policy(JsonView pod);
inline constexpr std::string_view kFixForRestartPolicy =
    "A mutating webhook that was built before Kubernetes 1.28 drops that field. Our chart's webhook puts it "
    "back, so install the chart and check again. Otherwise upgrade that webhook, or keep it away from these "
    "pods. `kubectl get mutatingwebhookconfigurations` lists the candidates.";

// What to do about a pod that the injector leaves alone, by the label of its reason.
std::string fix_for_skip(std::string_view label);

}  // namespace hush::doctor
