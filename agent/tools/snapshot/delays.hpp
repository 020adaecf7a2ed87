#pragma once

#include "tools/cluster/session.hpp"
#include "tools/snapshot/cluster.hpp"

namespace hush::snapshot {

// Fills in Member::delayed from the database, for the members that a delay would excuse.
class Delays {
 public:
  Task<> ask(cluster::Session& session, Cluster& cluster, const Cluster* earlier);

 private:
  struct Answer {
    Instant good_until;
    Fact<bool> delayed;
  };
  std::map<std::string, Answer> answers_;  // by the pods' UIDs
};

}  // namespace hush::snapshot
