#pragma once

#include <vector>

#include "injector/inject/config.hpp"
#include "tools/cluster/session.hpp"
#include "tools/doctor/database.hpp"
#include "tools/doctor/facts.hpp"

namespace hush::doctor {

// Reads the whole databases that these pods belong to. Unless the session selects pods, that includes the
// databases whose StatefulSets have none.
Task<Databases> survey(cluster::Session& session, const inject::Config& config, std::vector<PatroniPod> pods);

// Reads the locks and positions once more, which shows whether they move.
Task<> survey_again(cluster::Session& session, Databases& databases);

}  // namespace hush::doctor
