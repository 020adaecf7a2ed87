#pragma once

#include "tools/snapshot/objects.hpp"

// Finds the clusters and their members among a namespace's objects.
namespace hush::snapshot {

struct Objects {
  std::vector<JsonView> pods;
  std::vector<JsonView> stateful_sets;
  std::vector<JsonView> endpoints;
  std::vector<JsonView> config_maps;  // their metadata will do
  std::vector<Report> reports;
};

// Adds the namespace's clusters, and the pods and reports that belong to none. A cluster is known by
// Patroni's own objects. Pods that have none make one by their scope label or their StatefulSet.
void discover(const Objects& objects, const Presets& presets, WallTime now, Snapshot& snapshot);

// A cluster that has been discovered before.
Cluster assemble(Identity identity, const Objects& objects, const Presets& presets, WallTime now);

}  // namespace hush::snapshot
