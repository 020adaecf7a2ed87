#pragma once

#include <optional>
#include <string>
#include <vector>

#include "injector/inject/inject.hpp"

namespace hush::inject {

struct WorkloadReport {
  // Such as StatefulSet/db.
  std::string name;
  std::optional<Skip> skipped;
};

// Injects the Pods and StatefulSets among these documents and in their Lists, and leaves all else as it is.
// Throws Failure for a document that is no Kubernetes object.
std::vector<WorkloadReport> inject_manifests(std::vector<json::value>& documents, const Config& config);

}  // namespace hush::inject
