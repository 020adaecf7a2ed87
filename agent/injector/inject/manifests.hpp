#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "injector/inject/inject.hpp"

namespace hush::inject {

// What the manifests themselves say of the namespaces that they go to.
struct Surroundings {
  // The key is the namespace, or "" for a LimitRange that names none.
  std::map<std::string, std::vector<json::value>> limit_ranges;
  std::set<std::string> opted_out_namespaces;
};

struct WorkloadReport {
  // Such as StatefulSet/db.
  std::string name;
  std::optional<Skip> skipped;
};

// Adds the LimitRanges and opted-out Namespaces among the documents to `surroundings`. Like inject_manifests,
// it looks into Lists and Templates, and throws Failure for a document that is no Kubernetes object.
void survey(std::vector<json::value>& documents, Surroundings& surroundings);

// Injects Pods and whatever has a pod template, and leaves all else as it is.
std::vector<WorkloadReport> inject_manifests(std::vector<json::value>& documents, const Config& config,
                                             const Surroundings& surroundings = {});

}  // namespace hush::inject
