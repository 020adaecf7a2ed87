#pragma once

#include "injector/inject/config.hpp"
#include "tools/cluster/session.hpp"
#include "tools/doctor/facts.hpp"

namespace hush::doctor {

// Reads all that `doctor` judges, and changes nothing: all that it posts are dry runs and access reviews. If
// any pod has an agent, it ends by watching the pods for `watch_length`.
Task<Facts> gather(cluster::Session& session, const inject::Config& config, Duration watch_length);

Task<std::string> server_version(cluster::Session& session);

}  // namespace hush::doctor
