#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "session/session.hpp"
#include "view/view.hpp"

namespace hush::session {

struct Resource {
  std::string group_version;  // "v1", "apps/v1"
  std::string plural;
  bool namespaced = true;
  bool watchable = true;
};

// The resource in an APIResourceList that has `name` as its plural, singular, kind or short name.
std::optional<Resource> match_resource(view::View list, std::string_view name);

// Takes what kubectl takes: "pods", "sts", "Lease", "postgresqls.acid.zalan.do", "deployments.v1.apps".
// Throws Problem if the cluster has no such resource.
Task<Resource> discover(Session& session, std::string wanted);

}  // namespace hush::session
