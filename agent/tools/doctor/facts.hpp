#pragma once

#include <boost/json/value.hpp>

#include "injector/inject/config.hpp"
#include "tools/churn/report.hpp"
#include "tools/doctor/network.hpp"
#include "tools/snapshot/next_pod.hpp"

// What `doctor` finds out before it judges. An Error says why something could not be found out.
namespace hush::doctor {

using snapshot::Cluster;
using snapshot::Member;
using snapshot::Pod;

// A member's pod in its surroundings. It must not outlive the Facts.
struct PatroniPod {
  const Cluster& cluster;
  const Member& member;
  const Pod& pod;
  JsonView manifest;
  bool opted_in = false;
  bool opted_out = false;

  std::string name() const { return pod.qualified_name(); }
};

struct Webhook {
  boost::json::value configuration;  // null if none is registered
  // Those of the chart. Without a configuration, they are looked for in all namespaces.
  Result<boost::json::array> deployments = boost::json::array();

  std::string name_space;  // of its Service
  std::string service;
  Result<boost::json::array> pods = boost::json::array();
  Result<std::size_t> ready_replicas = std::size_t{0};

  // Where a pod was created as a dry run. Empty if there is no namespace in which the webhook should see one.
  std::string tried_in;
  Result<bool> called = false;
  // If not: whether the API server reaches it when no certificate is checked.
  std::optional<bool> reachable;
  boost::json::value injected;  // that pod, if it was given an agent
  std::string refusal;          // why a copy of a member's pod was not admitted, or ""

  bool is_registered() const { return !configuration.is_null(); }
};

// The chart's MutatingAdmissionPolicy for EndpointSlices.
enum class SlicePolicy : std::uint8_t { installed, not_installed, not_supported };

struct Right {
  std::string verb;
  std::string group;
  std::string resource;
  std::string name;
};

// By namespace and service account.
using MissingRights = std::map<std::pair<std::string, std::string>, std::vector<Right>>;

struct Facts {
  const inject::Config* config = nullptr;
  std::string where;    // "in namespace db"
  std::string version;  // "v1.34.3"
  snapshot::WallTime now;
  snapshot::Snapshot snapshot;
  std::vector<Cluster> earlier;                         // before the watch
  std::map<std::string, boost::json::value> manifests;  // of the members' pods and their sets, by UID
  std::map<std::string, Result<boost::json::value>> namespaces;  // those of the clusters
  Result<boost::json::value> api_service = boost::json::value();

  // Preflight leaves the rest out.
  Result<Webhook> webhook = Webhook();
  std::string image;                                  // the agent's, in a pod that is created now, or ""
  std::map<std::string, snapshot::DryRun> next_pods;  // by the UIDs of the pods that they would replace
  Result<SlicePolicy> slice_policy = SlicePolicy::installed;
  Result<MissingRights> missing_rights = MissingRights();
  std::map<std::string, Result<Network>> networks;  // by namespace
  Result<churn::Report> churn = churn::Report();

  JsonView manifest(const std::string& uid) const;
  // The namespace's label patroni-hush/inject, or "".
  std::string_view opt_in_label(const std::string& name_space) const;
  PatroniPod locate(const Cluster& cluster, const Member& member) const;
  // Those that the command selects, and that are not being deleted.
  std::vector<PatroniPod> pods() const;
  std::vector<PatroniPod> pods_with_agent() const;
  // Whether the pod has an agent from the webhook, and its successor would get none.
  bool is_due_for_removal(const PatroniPod& pod) const;
};

}  // namespace hush::doctor
