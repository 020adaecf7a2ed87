#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/cluster/session.hpp"
#include "tools/status/pod.hpp"

namespace hush::status {

// Patroni's answers to GET /patroni, by the pods' qualified names.
using Answers = std::map<std::string, boost::json::value>;

// Asks several at a time, through the API server's proxy. A pod is left out if it does not answer, and all
// are if a permission is missing or a firewall is in the way.
Task<Answers> ask_patronis(cluster::Session& session, std::vector<PodSummary> pods);

// Settles a replication state that Patroni is too old to tell, from the answers of the members that may be
// sending it WAL. It stays unknown unless the leader has answered.
void find_sender(PodSummary& standby, const std::vector<JsonView>& answers);

}  // namespace hush::status
