#pragma once

#include "tools/doctor/facts.hpp"

// The checks, each declared here under the file that makes it. One is left out if it would fail only because
// of a fault that another reports.
namespace hush::doctor {

// cluster_checks.cpp sorts the findings of assess(): those of Patroni, PostgreSQL and the Services, and those
// of our containers and their reports.
std::vector<Check> check_databases(const Facts& facts);
std::vector<Check> check_agents(const Facts& facts);

// installation_checks.cpp: from the cluster's version to the agents' permissions. It includes the next two.
std::vector<Check> check_installation(const Facts& facts);
Check check_version(const std::string& version);

// webhook_checks.cpp: whether a new pod would be given an agent, and the EndpointSlices stand still.
void add_webhook_checks(std::vector<Check>& checks, const Facts& facts);
void add_slice_check(std::vector<Check>& checks, const Facts& facts);
// The API server admitted a pod that had opted in, and did not show it to the webhook.
Issue webhook_not_called(JsonView configuration, const std::string& name_space);

// pod_checks.cpp: whether the pods that run have what the chart would give them now.
void add_pod_checks(std::vector<Check>& checks, const Facts& facts);
// Why the injector would leave a pod alone that has no agent, or "".
std::string obstacle_in(const PatroniPod& pod, const inject::Config& config);

// preflight.cpp: whether each Patroni pod would come back with an agent if it were deleted. The facts'
// `config` stands in for a webhook that is not installed, and is tried beside one that is if the user has
// given it.
Task<std::vector<Check>> preflight(snapshot::Reader& reader, const Facts& facts, bool config_is_given);

// proxy.cpp: whether a callback's kubectl would still get past an HTTP proxy once the API server's name is
// ours. `admitted` is the pod with the agent. It reads no Secret.
Task<Issues> check_proxy(cluster::Session& session, const PatroniPod& pod, JsonView admitted);

}  // namespace hush::doctor
