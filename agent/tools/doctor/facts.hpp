#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <boost/json/value.hpp>

#include "base/result.hpp"
#include "base/units.hpp"
#include "injector/inject/skip.hpp"
#include "tools/churn/report.hpp"
#include "tools/status/member.hpp"

// What `doctor` finds out before it judges. An Error says why something could not be found out.
namespace hush::doctor {

// A pod that runs Patroni, or has the agent.
struct PatroniPod {
  boost::json::value object;
  std::string name;  // qualified
  bool opted_in = false;
  bool opted_out = false;
  bool has_agent = false;
  // Why the injector would leave it alone today.
  std::optional<inject::Skip> obstacle;

  JsonView view() const { return object; }
  // The status of the agent's container.
  JsonView agent() const;
};

struct Webhook {
  std::string configuration;  // its name
  std::string name_space;     // of its Service
  std::string service;
  std::string ca;  // PEM
  Result<std::size_t> ready_replicas = std::size_t{0};
  // Whether a pod that was created as a dry run had been through it.
  Result<bool> called = false;
  // If not: whether the API server reaches it when no certificate is checked.
  std::optional<bool> reachable;
};

struct Facts {
  status::WallTime now;
  std::string where;    // "in namespace db"
  std::string version;  // "v1.34.3"
  Result<std::optional<Webhook>> webhook = std::optional<Webhook>();
  std::vector<PatroniPod> pods;
  // Why a namespace's opt-in label could not be read.
  std::optional<Error> namespaces_unread;
  // For each "namespace/service account" with an agent, what it lacks, such as "patch leases".
  Result<std::map<std::string, std::vector<std::string>>> missing_rights =
      std::map<std::string, std::vector<std::string>>();
  Result<std::vector<status::Member>> members = std::vector<status::Member>();
  // The names of each namespace's NetworkPolicies, where they could be read.
  std::map<std::string, std::vector<std::string>> network_policies;
  Result<churn::Report> churn = churn::Report();
};

}  // namespace hush::doctor
