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
#include "tools/doctor/database.hpp"
#include "tools/doctor/network.hpp"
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
  status::PodSummary summary;

  JsonView view() const { return object; }
  // The status of the agent's container.
  JsonView agent() const;
  bool is_leaving() const { return view()["metadata"]["deletionTimestamp"].exists(); }
};

struct Webhook {
  std::string configuration;  // its name
  std::string name_space;     // of its Service
  std::string service;
  bool quiets_slices = false;
  std::string ca;  // PEM
  Result<std::size_t> ready_replicas = std::size_t{0};
  // Whether a pod that was created as a dry run had been through it.
  Result<bool> called = false;
  // If not: whether the API server reaches it when no certificate is checked.
  std::optional<bool> reachable;
  boost::json::value injected;  // a trial pod that it gave an agent, or null
  // Why a copy of a member's pod was not admitted, or "".
  std::string refusal;
  Result<boost::json::array> pods = boost::json::array();
  Result<boost::json::array> deployments = boost::json::array();
};

struct Right {
  std::string verb;
  std::string group;
  std::string resource;
  std::string name;
};

// By namespace and service account.
using MissingRights = std::map<std::pair<std::string, std::string>, std::vector<Right>>;

struct Facts {
  status::WallTime now;
  std::string where;    // "in namespace db"
  std::string version;  // "v1.34.3"
  Result<std::optional<Webhook>> webhook = std::optional<Webhook>();
  // The agent's image in a pod that is created now, or "".
  std::string image;
  std::vector<PatroniPod> pods;
  // Pods that are being deleted. On a node that is down, that never ends.
  std::vector<PatroniPod> leaving;
  // Why a namespace's opt-in label could not be read.
  std::optional<Error> namespaces_unread;
  Result<MissingRights> missing_rights = MissingRights();
  Result<std::vector<status::Member>> members = std::vector<status::Member>();
  std::map<std::string, Result<Network>> networks;  // by namespace
  Databases databases;
  Result<boost::json::value> api_service = boost::json::value();
  Result<churn::Report> churn = churn::Report();
};

}  // namespace hush::doctor
