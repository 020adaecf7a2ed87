#pragma once

#include <span>

#include "tools/snapshot/member.hpp"

// Patroni clusters at one moment. `status`, `doctor` and `rollout` all go by this.
namespace hush::snapshot {

// Where a cluster is found.
struct Identity {
  std::string name_space;
  std::string scope;
  // How the names of Patroni's objects begin: the scope, and under Citus the group.
  std::string name;
  // "endpoints" or "configmaps". Empty if Patroni's objects were not found, and then so are the labels.
  std::string store;
  Labels key;     // those that name the scope and the group
  Labels labels;  // all that Patroni's objects share with its pods
  std::vector<std::string> stateful_sets;

  std::string qualified_name() const { return name_space + "/" + name; }
  std::string lock_name() const { return store == "endpoints" ? name : name + "-leader"; }
  bool is_called(std::string_view given) const { return given == scope || given == name; }
};

struct Lock {
  std::string holder;  // empty while nobody holds it
  std::optional<WallTime> acquired;
  std::optional<WallTime> renewed;
  std::chrono::seconds ttl{30};
  std::optional<Lsn> position;         // the leader's, at the last renewal
  std::vector<std::string> addresses;  // of an Endpoints object: its pods' names and IPs
};

// Patroni's dynamic configuration.
struct Config {
  bool paused = false;
  bool standby_cluster = false;
  bool synchronous = false;  // also in quorum mode, and never in a standby cluster
  bool strict = false;
  bool use_slots = true;
  std::int64_t synchronous_node_count = 1;
  std::chrono::seconds member_slots_ttl{1800};
  std::vector<std::string> permanent_slots;
  std::string synchronous_standby_names;  // as the user has set it
  bool ignores_slots = false;             // ignore_slots lists some
  bool delays_replay = false;
};

// Patroni's sync key.
struct SyncState {
  std::string leader;
  std::vector<std::string> standbys;
};

// Patroni's failover key.
struct Switchover {
  std::string resource_version;  // empty if the object does not exist
  std::string leader;
  std::string candidate;
  bool scheduled = false;

  bool is_requested() const { return !leader.empty() || !candidate.empty(); }
};

struct Service {
  std::string name;
  Labels selector;
  bool headless = false;
  bool publishes_unready = false;
  std::string postgres_target;  // the targetPort of its port 5432, or ""
  // The pods that its EndpointSlices give new clients to. Nothing if it has no slice.
  std::optional<std::vector<std::string>> served;
  std::optional<WallTime> mirrored_renewal;  // of a leader lock, if that is copied into a slice
};

struct Cluster {
  Identity identity;
  WallTime read_at;             // no later than the first read
  std::vector<Member> members;  // by name
  Fact<Lock> lock;              // known if the identity has a store, as are the next three
  Config config;
  SyncState sync;
  Switchover switchover;
  Fact<std::vector<Service>> services;  // all in the namespace

  // Each of these may return null.
  const Member* find(std::string_view name) const;
  // This cluster in another reading.
  const Cluster* among(std::span<const Cluster> others) const;
  // The lock's holder. Without a lock, the first member that runs as the leader.
  const Member* leader() const;
  // The member's report, if it can be read and is fresh, and the agent's container is not down.
  const Report* believed_report(const Member& member) const;

  // PostgreSQL's state in Patroni's words, or "". The annotation would say "running" for ever after Patroni
  // had died or hung, so the agent's report can overrule it.
  std::string state(const Member& member) const;
  // Its pod is not Ready, and a peer's agent has stopped waiting for it.
  bool is_absent(const Member& member) const;
  bool is_synchronous_standby(const Member& member) const;
  // Patroni before 3.0.4 tells this only on the REST API of the member that sends the WAL.
  Fact<bool> streams(const Member& standby) const;
  // From the best source that there is: the REST API, the pod's annotation, or the agent's report.
  Fact<Lag> lag(const Member& standby) const;
};

struct Snapshot {
  std::vector<Cluster> clusters;  // by namespace and name
  std::vector<Pod> strays;        // they look like Patroni's pods, but are members of no cluster
  std::vector<Report> orphans;    // reports whose pods are gone, or may not be read
  Labels unread;                  // why, by resource: "pods", "statefulsets", "locks" or "reports"

  // Drops all but the clusters of that scope or name, and their reports. An empty name keeps all.
  void keep_only(std::string_view name);
};

}  // namespace hush::snapshot
