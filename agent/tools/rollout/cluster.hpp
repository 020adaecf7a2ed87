#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "tools/rollout/local_config.hpp"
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
  // The labels that name the scope and the group. For pods in which Patroni has never run, their
  // StatefulSet's selector.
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
  // Null if no StatefulSet would make the pod again. Its template is the one that this member would get.
  boost::json::value stateful_set;
  // Patroni's status, from the pod's annotation. It has no WAL positions while the member is hushed.
  boost::json::value status;
  // The reply to GET /patroni, or null.
  boost::json::value answer;
  // Nothing listens on the port of Patroni's REST API.
  bool refuses_connections = false;
  // What this very pod's agent has published.
  std::optional<status::Member> report;
  LocalConfig local;
  // Whether its kubelet restarts a sidecar that is given a new image. Empty if that is not known.
  std::optional<bool> restarts_sidecars;

  // The owner reference to PGO's or Percona's resource.
  [[nodiscard]] JsonView postgres_cluster() const;
  [[nodiscard]] std::int64_t ordinal() const;
  // Whether its StatefulSet's `partition` keeps it from getting the newest template.
  [[nodiscard]] bool is_below_partition() const;
  // The revision of the template that its next pod would be made from.
  [[nodiscard]] std::string_view next_revision() const;
  // Whether its next pod would be made from another template than this one was.
  [[nodiscard]] bool is_outdated() const;
  // Whether the StatefulSet makes no pod for `other` while this member's is not ready (OrderedReady).
  [[nodiscard]] bool comes_before(const Member& other) const;
  // Patroni's own answer if there is one, or else its annotation.
  [[nodiscard]] JsonView latest() const { return answer.is_null() ? status : answer; }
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
  // PGO's or Percona's PostgresCluster. It is read only while a pod is behind its StatefulSet.
  boost::json::value operator_resource;
  // Nobody has taken or renewed the leader lock for a whole `ttl`, as timed by our own clock.
  bool abandoned = false;

  // Null while nobody holds the lock.
  [[nodiscard]] const Member* leader() const;
  [[nodiscard]] const Member* find(std::string_view name) const;
  [[nodiscard]] std::chrono::seconds ttl() const;
  // Whether the member has no pod, and will get none until a container of ours in an earlier one is mended.
  [[nodiscard]] bool is_held_back(const Member& member) const;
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
// That, or a StatefulSet's pod that has the agent: Patroni may never have got as far as writing a status.
bool is_member_pod(JsonView pod);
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
