#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/cluster/session.hpp"
#include "tools/rollout/cluster.hpp"

namespace hush::rollout {

// The object at `path`, or null if there is none.
Task<boost::json::value> get_if_exists(cluster::Session& session, std::string path);

// Reads clusters. It changes nothing.
class Observer {
 public:
  explicit Observer(cluster::Session& session);

  // False too for a user who may not list the webhook's pods.
  Task<bool> is_webhook_changing();

  // The clusters in the session's scope. A label selector picks those with a pod that matches it.
  Task<std::vector<Identity>> discover();

  // Only pods, StatefulSets and Patroni's objects, so that no member can make it slow.
  Task<Cluster> glance(Identity identity);
  // Also each member's configuration and kubelet, and what its agent and Patroni say.
  Task<Cluster> look(Identity identity);

  // Whether the leader lock seems to have run out, but has not been watched for long enough to be sure.
  [[nodiscard]] bool may_be_abandoned(const Cluster& cluster) const;

 private:
  // What is remembered of a cluster from one look to the next.
  struct Memory {
    // The lock's holder and renewTime, and since when they have been seen.
    std::string lock;
    Instant lock_since;
    Instant last_seen;
    bool lock_has_changed = false;
    // Patroni's REST API is left alone until then, after the leader has been too slow to answer.
    Instant ask_again;
  };

  Task<boost::json::array> list_metadata(std::string path);
  Task<boost::json::value> read_stored(const Identity& identity, std::string name);
  Task<boost::json::value> read_once(std::string path);
  Task<> read_operator(Cluster& cluster);
  Task<> read_surroundings(Member& member);
  Task<> read_report(Member& member);
  Task<bool> ask_patroni(Member& member);
  Task<> ask_members(Cluster& cluster);
  void time_lock(Cluster& cluster);

  cluster::Session& session_;
  kube::Client patroni_;
  // By the clusters' qualified names.
  std::map<std::string, Memory> memories_;
  // Objects that do not change during a run, by their paths.
  std::map<std::string, boost::json::value> constants_;
  // By the pods' UIDs.
  std::map<std::string, LocalConfig> local_configs_;
};

}  // namespace hush::rollout
