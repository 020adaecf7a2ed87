#pragma once

#include <vector>

#include "doctor/facts.hpp"
#include "inject/config.hpp"
#include "session/session.hpp"

namespace hush::doctor {

// Nothing for a pod that has no Patroni, or that is finished or on its way out. It knows of no opt-in.
std::optional<Pod> recognise(boost::json::value object, const inject::Config& config);

// Those in the session's scope.
Task<std::vector<Pod>> list_patroni_pods(session::Session& session, const inject::Config& config);

// The value of one of the agent's variables, such as HUSH_STORE.
std::string_view agent_variable(const Pod& pod, std::string_view name);

}  // namespace hush::doctor
