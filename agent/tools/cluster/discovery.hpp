#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/json.hpp"
#include "tools/cluster/session.hpp"

namespace hush::cluster {

struct Resource {
  std::string group_version;  // "v1", "apps/v1"
  std::string plural;
  bool namespaced = true;
  bool watchable = true;
};

// The resource in an APIResourceList that has `name` as its plural, singular, kind or short name.
std::optional<Resource> match_resource(JsonView list, std::string_view name);

// Takes what kubectl takes: "pods", "sts", "Lease", "postgresqls.acid.zalan.do", "deployments.v1.apps".
// Throws advice if the cluster has no such resource.
Task<Resource> discover(Session& session, std::string wanted);

}  // namespace hush::cluster
