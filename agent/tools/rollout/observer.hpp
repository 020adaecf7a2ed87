#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/cluster/session.hpp"
#include "tools/rollout/plan.hpp"

namespace hush::rollout {

// The object at `path`, or null if there is none.
Task<boost::json::value> get_if_exists(cluster::Session& session, std::string path);

// Reads clusters. It changes nothing.
class Observer {
 public:
  explicit Observer(cluster::Session& session) : session_(session) {}

  // False too for a user who may not list the webhook's pods.
  Task<bool> is_webhook_changing();

  // The clusters in the session's scope. A label selector picks those with a pod that matches it.
  Task<std::vector<Identity>> discover();

  // Only pods, StatefulSets and Patroni's objects, so that no member can make it slow.
  Task<Cluster> glance(Identity identity);
  // Also what each member's agent and Patroni say.
  Task<Cluster> look(Identity identity);

  // Asks the API server, and through it the installed webhook, what each member's next pod would be.
  Task<Admissions> admit(const Cluster& cluster, const Goal& goal);

 private:
  Task<boost::json::array> list_metadata(std::string path);
  Task<boost::json::value> read_stored(const Identity& identity, const std::string& name);
  Task<bool> is_operator_paused(const Cluster& cluster);
  Task<> read_report(Member& member);
  Task<> ask_patroni(Member& member);
  Task<Admission> dry_run(const Member& member);

  cluster::Session& session_;
  // Until the API server's proxy to pods has turned out to be cut off.
  bool use_proxy_ = true;
};

}  // namespace hush::rollout
