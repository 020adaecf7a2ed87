#pragma once

#include "tools/doctor/facts.hpp"

// Reads all that `doctor` judges, and changes nothing: all that it posts are dry runs and access reviews.
namespace hush::doctor {

// What both `doctor` and preflight need of the clusters in scope, or of the one that is called `only`.
Task<Facts> read_clusters(snapshot::Reader& reader, const inject::Config& config, std::string only);

// That, and the installation. If any pod has an agent, it watches the pods for `watch_length`.
Task<Facts> gather(snapshot::Reader& reader, const inject::Config& config, std::string only,
                   Duration watch_length);

Task<Result<Network>> read_network(cluster::Session& session, const Facts& facts, std::string name_space);

}  // namespace hush::doctor
