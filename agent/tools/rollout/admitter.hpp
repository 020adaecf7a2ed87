#pragma once

#include <map>
#include <string>

#include "tools/cluster/session.hpp"
#include "tools/rollout/plan.hpp"

namespace hush::rollout {

// Asks the API server, and through it every webhook and policy, what would become of a rollout's requests.
// It makes only dry runs.
class Admitter {
 public:
  Admitter(cluster::Session& session, Goal goal) : session_(session), goal_(std::move(goal)) {}

  Task<Admissions> admit(Cluster cluster);

 private:
  Task<Admission> dry_run(const std::string& name_space, const boost::json::value& pod);
  Task<std::string> try_eviction(JsonView pod);
  Task<TrialChoice> choose_trial(const Identity& identity, const Member& member, JsonView wanted);

  cluster::Session& session_;
  Goal goal_;
  // By namespace, StatefulSet and image.
  std::map<std::string, TrialChoice> trials_;
};

}  // namespace hush::rollout
