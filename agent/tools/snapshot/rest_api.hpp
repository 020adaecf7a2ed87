#pragma once

#include "tools/cluster/session.hpp"
#include "tools/snapshot/cluster.hpp"

namespace hush::snapshot {

// Patroni's REST API, through the API server's proxy. Patroni guards only the requests that change something,
// so these need no login.
class RestApi {
 public:
  explicit RestApi(cluster::Session& session);

  Task<> ask(Cluster& cluster, bool leader_will_do);

 private:
  // Null if no answer came, and then the member says why.
  Task<boost::json::value> get(Member& member, std::string resource);
  Task<> ask_member(Member& member);
  Task<> ask_for_lag(Cluster& cluster, Member& asked);

  cluster::Session& session_;
  kube::Client client_;
  // By the clusters' qualified names. A firewall that drops packets would otherwise make every read slow.
  std::map<std::string, Instant> resting_until_;
};

}  // namespace hush::snapshot
