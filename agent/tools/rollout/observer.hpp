#pragma once

#include <set>

#include "tools/rollout/cluster.hpp"
#include "tools/snapshot/reader.hpp"

namespace hush::rollout {

// Reads clusters, and remembers what only time can show. It changes nothing.
class Observer {
 public:
  explicit Observer(snapshot::Reader& reader) : reader_(reader) {}

  // Each includes those before it. `database` may reuse answers that are a few seconds old.
  enum class Depth : std::uint8_t { objects, kubelets, patroni, database, fresh_database };
  Task<Cluster> read(Identity identity, Depth depth);
  Task<> ask_database(Cluster& cluster, bool fresh);

  // Whether the leader lock seems to have run out, but has not been watched for long enough to be sure.
  [[nodiscard]] bool may_be_abandoned(const Cluster& cluster) const;

 private:
  struct Memory {
    // The lock's holder and renewal, and since when they have been seen.
    std::optional<std::pair<std::string, std::optional<WallTime>>> lock;
    Instant lock_since;
    Instant last_seen;
    bool lock_has_changed = false;
    // The databases' last answers, by the members' names, and the containers that gave them.
    std::map<std::string, database::Server> servers;
    std::string containers;
    Instant asked;
    // A member that did not answer in time is left alone until then.
    std::map<std::string, Instant> resting_until;
    std::set<std::string> doubted;  // the IDs of containers that could not be entered
  };

  Task<boost::json::value> read_once(std::string path);
  Task<> read_operator(Cluster& cluster);
  Task<std::optional<bool>> restarts_sidecars(std::string node);
  Task<database::Server> inspect(Pod& pod, Memory& memory);
  Task<> ask_member(Member& member, Memory& memory);
  void time_lock(Cluster& cluster);

  snapshot::Reader& reader_;
  // By the clusters' qualified names.
  std::map<std::string, Memory> memories_;
  // Objects that do not change during a run, by their paths.
  std::map<std::string, boost::json::value> constants_;
};

// With the next pod as its StatefulSet would submit it.
Task<Manifests> manifests_of(const snapshot::Reader& reader, const Cluster& cluster, const Member& member);

// Null if there is no such object, or it may not be read.
Task<boost::json::value> get_if_allowed(cluster::Session& session, std::string path);

}  // namespace hush::rollout
