#pragma once

#include "tools/doctor/facts.hpp"
#include "tools/snapshot/assess.hpp"

namespace hush::doctor {

// A finding of assess(), with a fix that touches no more than is broken. `all` are its cluster's findings.
Issue with_fix(const snapshot::Finding& finding, const std::vector<snapshot::Finding>& all,
               const Cluster& cluster, const Facts& facts);

// The command that brings this cluster up to date, in backquotes.
std::string rollout_command(const Cluster& cluster, std::string_view flags = "");

// "the pod's annotation patroni-hush/mode"
std::string mode_source_in_words(const snapshot::Report& report);

// What to do about a pod that the injector leaves alone, by its reason.
std::string fix_for_skip(std::string_view reason);

inline constexpr std::string_view kFixForRestartPolicy =
    "A mutating webhook that was built before Kubernetes 1.28 drops that field. Our chart's webhook puts it "
    "back, so install the chart and check again. Otherwise upgrade that webhook, or keep it away from these "
    "pods. `kubectl get mutatingwebhookconfigurations` lists the candidates.";

}  // namespace hush::doctor
