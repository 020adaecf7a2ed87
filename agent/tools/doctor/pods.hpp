#pragma once

#include <vector>

#include "injector/inject/config.hpp"
#include "tools/cluster/session.hpp"
#include "tools/doctor/facts.hpp"

namespace hush::doctor {

// Returns nothing for a pod that has no Patroni on Kubernetes, or that is finished. The caller fills in the
// opt-in.
std::optional<PatroniPod> recognise(boost::json::value object, const inject::Config& config);

// Those in the session's namespaces that its selectors match, unless these are ignored.
enum class Selection : std::uint8_t { applied, ignored };
Task<std::vector<PatroniPod>> list_patroni_pods(cluster::Session& session, const inject::Config& config,
                                                Selection selection = Selection::applied);

// The value of one of the agent's variables, such as HUSH_STORE.
std::string_view agent_variable(const PatroniPod& pod, std::string_view name);

Task<Result<Network>> read_network(cluster::Session& session, std::string name_space);

}  // namespace hush::doctor
