#pragma once

#include "doctor/facts.hpp"
#include "inject/config.hpp"
#include "session/session.hpp"

namespace hush::doctor {

// It changes nothing: all that it posts are dry runs and access reviews. If any pod has an agent, it ends by
// watching the pods for `watch_length`.
Task<Facts> gather(session::Session& session, const inject::Config& config, Duration watch_length);

Task<std::string> server_version(session::Session& session);

}  // namespace hush::doctor
