#pragma once

#include <string>

#include "base/result.hpp"
#include "tools/cluster/session.hpp"
#include "tools/doctor/check.hpp"

// An injected pod carries the API server's address, to which Patroni falls back when no agent listens.
namespace hush::doctor {

// The Service default/kubernetes.
Task<Result<boost::json::value>> read_api_service(cluster::Session& session);

// Compares the address in a pod with the Service's. For a pod that exists, `subject` is its name, and
// `rollout` the command that replaces it.
Issues check_api_address(JsonView service, JsonView pod, const std::string& subject = "",
                         const std::string& rollout = "");

inline constexpr const char* kApiAddressClaim = "The pods know the API server's real address";

}  // namespace hush::doctor
