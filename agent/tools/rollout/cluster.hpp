#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "tools/status/member.hpp"

// A Patroni cluster as the Kubernetes API shows it at one moment.
namespace hush::rollout {

using Labels = std::map<std::string, std::string>;

// Where a cluster is found.
struct Identity {
  std::string name_space;
  std::string scope;
  // How the names of Patroni's objects begin: the scope, and under Citus the group.
  std::string name;
  // "endpoints" or "configmaps". Empty if Patroni's objects were not found.
  std::string store;
  // The labels that name the scope and the group.
  Labels key;
  // What Patroni's objects share with its pods. Its own selector is among them.
  Labels labels;
  std::vector<std::string> stateful_sets;

  [[nodiscard]] std::string qualified_name() const { return name_space + "/" + name; }
  [[nodiscard]] std::string selector() const;
  [[nodiscard]] std::string lock_name() const { return store == "endpoints" ? name : name + "-leader"; }
};

struct Member {
  std::string name;
  // Null while its StatefulSet has not made it.
  boost::json::value pod;
  // Null if no StatefulSet would make the pod again.
  boost::json::value stateful_set;
  // Patroni's status, from the pod's annotation. Its positions are stale while the member is hushed.
  boost::json::value status;
  // The reply to GET /patroni, or null.
  boost::json::value answer;
  // What this very pod's agent has published.
  std::optional<status::Member> report;

  // The owner reference to PGO's or Percona's resource.
  [[nodiscard]] JsonView postgres_cluster() const;
  // Whether the pod was made from an earlier template than its StatefulSet has now.
  [[nodiscard]] bool is_outdated() const;
  [[nodiscard]] std::string uid() const { return JsonView(pod)["metadata"]["uid"].str(); }
};

struct Cluster {
  Identity identity;
  std::vector<Member> members;
  // Patroni's dynamic configuration.
  boost::json::value config;
  // Three of Patroni's objects. Each is null if it does not exist.
  boost::json::value lock;
  boost::json::value sync;
  boost::json::value failover;
  // Whether PGO has been told to leave it alone. Read only while a pod is behind its StatefulSet.
  bool operator_paused = false;

  // Null while nobody holds the lock.
  [[nodiscard]] const Member* leader() const;
  [[nodiscard]] const Member* find(std::string_view name) const;
};

// One namespace's objects. Only their metadata is read.
struct Inventory {
  boost::json::array pods;
  boost::json::array stateful_sets;
  boost::json::array endpoints;
  boost::json::array config_maps;
};

// Whether Patroni keeps a member's status in this pod.
bool has_patroni_status(JsonView pod);
bool has_labels(JsonView object, const Labels& labels);
// The name of the StatefulSet that controls the pod, or "".
std::string stateful_set_of(JsonView pod);

// Every Patroni pod ends up in one of them. Sorted by name.
std::vector<Identity> find_clusters(const Inventory& inventory);

// The pods that there are, and those that the StatefulSets should have, by name.
std::vector<Member> find_members(const boost::json::array& pods, const boost::json::array& stateful_sets);

// Nothing if the Lease or ConfigMap was left by an earlier pod of the same name.
std::optional<status::Member> own_report(const Member& member, JsonView object);

}  // namespace hush::rollout
