#include "tools/doctor/service_checks.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/names.hpp"
#include "net/address.hpp"

namespace hush::doctor {
namespace {

constexpr std::int64_t kPostgresPort = 5432;

// Patroni's label is `role`. The operators' are `spilo-role`, `<prefix>/role` and the like.
bool is_role(std::string_view key) {
  return key.ends_with("role");
}

bool selects(JsonView service, JsonView pod, bool but_for_role = false) {
  const auto selector = service["spec"]["selector"].members();
  const auto is_met = [&](const boost::json::key_value_pair& wanted) {
    return (but_for_role && selector.size() > 1 && is_role(wanted.key())) ||
           pod.label(wanted.key()).value() == wanted.value();
  };
  return !selector.empty() && std::ranges::all_of(selector, is_met);
}

bool wants_primary(JsonView service) {
  return std::ranges::any_of(service["spec"]["selector"].members(), [](const auto& wanted) {
    const std::string_view value = JsonView(wanted.value()).text();
    return is_role(wanted.key()) && (value == "primary" || value == "master");
  });
}

// The names of the pods that the Service's EndpointSlices give new clients to. Nothing if it has no slice.
std::optional<std::vector<std::string>> served_pods(const Database& database, JsonView service) {
  std::optional<std::vector<std::string>> names;
  for (const JsonView slice : database.slices) {
    if (slice.label("kubernetes.io/service-name").text() != service.name()) continue;
    if (!names) names.emplace();
    for (const JsonView endpoint : slice["endpoints"].items()) {
      if (endpoint["conditions"]["ready"].value() != false)
        names->push_back(endpoint["targetRef"]["name"].str());
    }
  }
  return names;
}

// Patroni writes the address from its configuration, which need not be the pod's first.
bool points_at(JsonView endpoints, const Instance& leader) {
  const JsonView pod = leader.pod;
  const auto is_leader = [&](JsonView address) {
    return address["targetRef"]["name"].text() == pod.name() ||
           address["ip"].text() == pod["status"]["podIP"].text();
  };
  return std::ranges::any_of(endpoints["subsets"].items(), [&](JsonView subset) {
    return std::ranges::any_of(subset["addresses"].items(), is_leader);
  });
}

// A pooler or a proxy in the pod may stand in front of PostgreSQL, so any port that the pod declares will do.
bool serves_port(JsonView pod, JsonView target) {
  const boost::json::value noted = parse_json(pod.annotation("status").text());
  const std::string_view url = JsonView(noted)["conn_url"].text();
  if (const auto number = target.integer(); number && url.find(fmt::format(":{}/", *number)) != url.npos)
    return true;
  for (const char* list : {"containers", "initContainers"}) {
    for (const JsonView container : pod["spec"][list].items()) {
      for (const JsonView port : container["ports"].items()) {
        if (port["name"].value() == target.value() || port["containerPort"].value() == target.value())
          return true;
      }
    }
  }
  return false;
}

Issue cut_off(JsonView service, const std::string& cause, const std::string& fix) {
  return {Verdict::failure, service.qualified_name(),
          "New clients of this Service are cut off: " + cause + ".", fix};
}

std::string edit_command(JsonView service) {
  return fmt::format("`kubectl -n {} edit service {}`", service.namespace_name(), service.name());
}

Issue dropped(JsonView service, const status::PodSummary& leader) {
  if (!leader.agent_down && !leader.spare_down) {
    return cut_off(service, "the primary's pod " + leader.name + " is not Ready",
                   "See " + describe_command(leader) + ".");
  }
  return cut_off(
      service,
      fmt::format("our container {} is down in the primary's pod {}, which is therefore not Ready",
                  leader.agent_down ? kSidecar : kSpare, leader.name),
      fmt::format(
          R"(Let them in at once with `kubectl -n {} patch service {} -p )"
          R"('{{"spec":{{"publishNotReadyAddresses":true}}}}'`. Then mend the container, as described )"
          "below, and set the field back. If an operator undoes the patch, switch over to a member that "
          "is Ready. The mode off does not help.",
          service.namespace_name(), service.name()));
}

std::optional<Issue> check_selecting(const Database& database, JsonView service, const Instance& leader) {
  const std::string& name = leader.summary.name;
  const auto served = served_pods(database, service);
  if (!selects(service, leader.pod)) {
    if (wants_primary(service) && selects(service, leader.pod, true)) {
      // A standby cluster has no primary, and its operator may keep the Service for later.
      if (leader.summary.role != "primary") return std::nullopt;
      return cut_off(service, "its selector does not match the role label of the primary " + name,
                     "Correct the selector with " + edit_command(service) +
                         ". Patroni's label says master before version 4, and primary from then on.");
    }
    if (service.name() != database.name || (served && !served->empty())) return std::nullopt;
    return cut_off(service, "its selector matches no pod that is Ready, and not the primary " + name,
                   "Correct the selector with " + edit_command(service) + ".");
  }
  // A headless Service of all members only gives them names.
  if (service["spec"]["clusterIP"].text() == "None" && !wants_primary(service)) return std::nullopt;
  if (!leader.summary.ready && !service["spec"]["publishNotReadyAddresses"].is_true())
    return dropped(service, leader.summary);
  if (served && std::ranges::find(*served, name) == served->end()) {
    return cut_off(service, "its EndpointSlices do not list the primary " + name + " as ready",
                   "If that lasts, check kube-controller-manager.");
  }
  for (const JsonView port : service["spec"]["ports"].items()) {
    if (port["port"].integer() == kPostgresPort && !serves_port(leader.pod, port["targetPort"])) {
      return cut_off(service, "its targetPort is no port of the primary " + name,
                     "Correct the port with " + edit_command(service) + ".");
    }
  }
  for (const Instance& other : database.members) {
    if (&other == &leader || !wants_primary(service) || !other.summary.ready || !selects(service, other.pod))
      continue;
    return Issue{Verdict::failure, service.qualified_name(),
                 "This Service also sends clients to " + other.summary.name + ", which is not the primary.",
                 "Patroni has not corrected that pod's role label. See " +
                     logs_command(other.summary, other.summary.patroni_container) + "."};
  }
  return std::nullopt;
}

}  // namespace

Issues reachable_primary(const Database& database, status::WallTime /*now*/) {
  const Instance* leader = database.leader();
  if (leader == nullptr) return {};
  Issues issues;
  for (const JsonView service : database.services) {
    if (!service["spec"]["selector"].members().empty()) {
      if (auto issue = check_selecting(database, service, *leader)) issues.push_back(std::move(*issue));
    } else if (database.lock_is_endpoints && service.name() == JsonView(database.lock).name() &&
               !points_at(database.lock, *leader)) {
      issues.push_back(cut_off(service, "its Endpoints do not name the primary " + leader->summary.name,
                               "Patroni writes them. See " +
                                   logs_command(leader->summary, leader->summary.patroni_container) + "."));
    }
  }
  return issues;
}

}  // namespace hush::doctor
