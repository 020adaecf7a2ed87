#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/cluster/session.hpp"

namespace hush::cluster {

struct Resource {
  std::string group_version;  // "v1", "apps/v1"
  std::string plural;
  bool namespaced = true;
  bool watchable = true;

  bool operator==(const Resource&) const = default;
};

// The cluster's resources. It reads each discovery document only when it has to, and only once.
class Discovery {
 public:
  explicit Discovery(Session& session) : session_(session) {}

  // Takes what kubectl takes: "pods", "sts", "Lease", "postgresqls.acid.zalan.do", "deployments.v1.apps", or
  // a category such as "all". Throws advice if the cluster has no such thing.
  Task<std::vector<Resource>> find(std::string wanted);

 private:
  Task<const boost::json::value*> document(std::string path);

  Session& session_;
  std::map<std::string, boost::json::value> documents_;
};

}  // namespace hush::cluster
