#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "tools/status/member.hpp"

// What Kubernetes and Patroni say of a database. Nothing here but `report` comes from an agent.
namespace hush::doctor {

struct Instance {
  boost::json::value pod;
  // With Patroni's answer in place of the annotation, if there is one.
  status::PodSummary summary;
  // To GET /patroni, before and after the watch. Null if none came.
  boost::json::value answer;
  boost::json::value later_answer;
  std::optional<status::Member> report;  // if it is fresh

  std::string qualified_name() const { return summary.name_space + "/" + summary.name; }
};

// The members that share one leader lock.
struct Database {
  std::string name_space;
  std::string name;
  std::vector<Instance> members;
  std::vector<status::SetSummary> sets;

  // Patroni's Endpoints or ConfigMaps. Null if they were not found.
  boost::json::value lock;
  boost::json::value later_lock;
  boost::json::value config;
  boost::json::value sync;
  bool lock_is_endpoints = false;

  // All in the namespace.
  boost::json::array services;
  boost::json::array slices;
  // Whether a renewal of the lock rewrote the Service's EndpointSlice during the watch.
  bool slice_follows_lock = false;

  std::string qualified_name() const { return name_space + "/" + name; }
  // The holder of the lock, or without a lock the member that says that it leads. May be null.
  const Instance* leader() const;
};

struct Databases {
  std::vector<Database> all;
  status::WallTime read_at;  // no later than the first read
  // Why these could not be read.
  std::optional<Error> sets_unread;
  std::optional<Error> locks_unread;
  std::optional<Error> services_unread;
};

}  // namespace hush::doctor
