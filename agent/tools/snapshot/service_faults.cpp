#include <algorithm>

#include <fmt/core.h>

#include "tools/snapshot/faults.hpp"
#include "tools/snapshot/objects.hpp"

namespace hush::snapshot {
namespace {

using enum Fault;

// Patroni's label is `role`. The operators' are `spilo-role`, `<prefix>/role` and the like.
bool is_role(const Labels::value_type& label) {
  return label.first.ends_with("role");
}

bool wants_primary(const Service& service) {
  return std::ranges::any_of(service.selector, [](const auto& label) {
    return is_role(label) && (label.second == "primary" || label.second == "master");
  });
}

Finding cut_off(Fault fault, const Service& service, const std::string& cause) {
  return {.fault = fault,
          .text = fmt::format("New clients of the Service {} cannot connect: {}.", service.name, cause),
          .object = service.name};
}

Found selector_fault(const Cluster& cluster, const Service& service, const Member& leader) {
  Labels but_role = service.selector;
  std::erase_if(but_role, is_role);
  if (wants_primary(service) && !but_role.empty() && has_labels(leader.pod->labels, but_role)) {
    // A standby cluster has no primary, and its operator may keep the Service for later.
    if (leader.status().role != "primary") return std::nullopt;
    return cut_off(service_selector, service,
                   "its selector does not match the role label of the primary " + leader.name);
  }
  if (service.name != cluster.identity.name || (service.served && !service.served->empty()))
    return std::nullopt;
  return cut_off(service_selector, service,
                 "its selector matches no pod that is Ready, and not the primary " + leader.name);
}

// A pooler or a proxy in the pod may stand in front of PostgreSQL, so any port that the pod declares will do.
bool serves_port(const Member& leader, const std::string& port) {
  return std::ranges::count(leader.pod->ports, port) > 0 ||
         (leader.noted && leader.noted->conn_url.find(":" + port + "/") != std::string::npos);
}

}  // namespace

Found service_fault(const Cluster& cluster, const Service& service, const Member& leader) {
  const Pod& pod = *leader.pod;
  if (service.selector.empty()) {
    if (cluster.identity.store != "endpoints" || service.name != cluster.identity.name) return std::nullopt;
    // Patroni writes the address from its configuration, which need not be the pod's first.
    const auto is_leader = [&](const std::string& address) {
      return address == pod.name || address == pod.ip;
    };
    if (std::ranges::any_of(cluster.lock->addresses, is_leader)) return std::nullopt;
    return cut_off(service_endpoints, service, "its Endpoints do not name the primary " + pod.name);
  }
  if (!has_labels(pod.labels, service.selector)) return selector_fault(cluster, service, leader);
  // A headless Service of all members only gives them names.
  if (service.headless && !wants_primary(service)) return std::nullopt;
  if (!pod.ready && !service.publishes_unready)
    return cut_off(service_unready, service, "the primary's pod is not Ready");
  if (service.served && std::ranges::count(*service.served, pod.name) == 0)
    return cut_off(service_endpoints, service,
                   "its EndpointSlices do not list the primary " + pod.name + " as ready");
  if (!service.postgres_target.empty() && !serves_port(leader, service.postgres_target))
    return cut_off(service_port, service, "its targetPort is no port of the primary " + pod.name);
  for (const Member& other : cluster.members) {
    if (&other == &leader || !wants_primary(service) || !other.pod || !other.pod->ready ||
        !has_labels(other.pod->labels, service.selector))
      continue;
    return Finding{
        .fault = service_to_standby,
        .member = other.name,
        .text = "The Service " + service.name + " sends clients to it, though it is not the primary.",
        .object = service.name};
  }
  for (const std::string& name : service.served.value_or(std::vector<std::string>())) {
    if (!wants_primary(service) || name.empty() || cluster.find(name) != nullptr) continue;
    return Finding{.fault = service_to_stray,
                   .text = fmt::format("The Service {} also sends clients to {}, which is no member.",
                                       service.name, name),
                   .object = name};
  }
  return std::nullopt;
}

}  // namespace hush::snapshot
