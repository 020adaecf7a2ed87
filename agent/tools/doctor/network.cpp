#include "tools/doctor/network.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/names.hpp"
#include "net/network.hpp"
#include "tools/snapshot/objects.hpp"
#include "tools/terminal/human.hpp"

namespace hush::doctor {
namespace {

namespace json = boost::json;

constexpr std::string_view kPortName = "hush-peer";
constexpr std::string_view kNameLabel = "app.kubernetes.io/name";

struct Direction {
  std::string_view type;
  std::string_view rules;
  std::string_view peers;
};
constexpr Direction kIngress{"Ingress", "ingress", "from"};
constexpr Direction kEgress{"Egress", "egress", "to"};

bool matches(JsonView selector, JsonView labels) {
  const auto equal = [&](const json::key_value_pair& wanted) {
    return labels[wanted.key()].exists() && labels[wanted.key()].text() == JsonView(wanted.value()).text();
  };
  const auto met = [&](JsonView expression) {
    const JsonView label = labels[expression["key"].text()];
    const std::string_view test = expression["operator"].text();
    if (test == "Exists" || test == "DoesNotExist") return label.exists() == (test == "Exists");
    return (label.exists() && snapshot::contains(expression["values"], label.text())) == (test == "In");
  };
  return std::ranges::all_of(selector["matchLabels"].members(), equal) &&
         std::ranges::all_of(selector["matchExpressions"].items(), met);
}

// Those that select the pod, which from then on is allowed only what one of them allows.
std::vector<JsonView> isolating(const Network& network, JsonView pod, const Direction& direction) {
  std::vector<JsonView> found;
  for (const JsonView policy : network.policies) {
    // The API server always fills policyTypes in.
    if (snapshot::contains(policy["spec"]["policyTypes"], direction.type) &&
        matches(policy["spec"]["podSelector"], pod["metadata"]["labels"])) {
      found.push_back(policy);
    }
  }
  return found;
}

bool covers(JsonView peer, const Network& network, JsonView pod) {
  if (const JsonView block = peer["ipBlock"]; block.exists()) {
    const std::string ip = pod["status"]["podIP"].str();
    if (ip.empty()) return block["cidr"].text().ends_with("/0") && block["except"].items().empty();
    const auto inside = [&ip](JsonView cidr) { return net::in_network(ip, cidr.str()); };
    return inside(block["cidr"]) && std::ranges::none_of(block["except"].items(), inside);
  }
  // A selector that is left out matches too, since both pods are in the policy's namespace.
  return matches(peer["namespaceSelector"], network.namespace_labels) &&
         matches(peer["podSelector"], pod["metadata"]["labels"]);
}

bool opens(JsonView entry, std::int64_t port) {
  if (entry["protocol"].exists() && entry["protocol"].text() != "TCP") return false;
  const auto first = entry["port"].integer();
  if (!first) return !entry["port"].exists() || entry["port"].text() == kPortName;
  return *first <= port && port <= entry["endPort"].integer().value_or(*first);
}

template <class Test>
bool any_or_empty(JsonView list, Test test) {
  return list.items().empty() || std::ranges::any_of(list.items(), test);
}

std::string names_of(const std::vector<JsonView>& policies) {
  std::vector<std::string> names;
  names.reserve(policies.size());
  for (const JsonView policy : policies) names.push_back(policy.name());
  return (names.size() == 1 ? "NetworkPolicy " : "NetworkPolicies ") + terminal::listing(names, 6);
}

// A policy that opens the port. It selects only pods that `closing` isolates already, so it cuts nothing off.
json::value opening(JsonView closing, const Direction& direction, std::int64_t port) {
  json::value selector = closing["spec"]["podSelector"].copy();
  if (!selector.is_object()) selector = json::object();
  json::object agents;
  agents["podSelector"] = json::object{{"matchLabels", json::object{{kAgentLabel, "true"}}}};
  json::object rule;
  rule[direction.peers] = json::array(1, agents);
  rule["ports"] = json::array(1, json::object{{"port", port}, {"protocol", "TCP"}});
  json::object spec;
  spec["podSelector"] = std::move(selector);
  spec["policyTypes"] = json::array(1, json::value(direction.type));
  spec[direction.rules] = json::array(1, rule);
  const json::object metadata{{"name", fmt::format("{}-hush-{}-{}", closing.name(), direction.rules, port)},
                              {"namespace", closing.namespace_name()},
                              {"labels", json::object{{kNameLabel, kSidecar}}}};
  return json::object{{"apiVersion", "networking.k8s.io/v1"},
                      {"kind", "NetworkPolicy"},
                      {"metadata", metadata},
                      {"spec", spec}};
}

}  // namespace

std::int64_t peer_port(JsonView pod) {
  const json::value announced = parse_json(pod.annotation("patroni-hush/peer").text());
  const auto declared =
      snapshot::container_of(pod, kSidecar)["ports"].find("name", kPortName)["containerPort"].integer();
  return declared.value_or(JsonView(announced)["port"].integer().value_or(9548));
}

Issues closed_peer_port(const Network& network, JsonView from, JsonView to) {
  const std::int64_t port = peer_port(to);
  Issues issues;
  const auto check = [&](const Direction& direction, JsonView pod, JsonView other) {
    const auto allows = [&](JsonView rule) {
      return any_or_empty(rule["ports"], [&](JsonView entry) { return opens(entry, port); }) &&
             any_or_empty(rule[direction.peers], [&](JsonView peer) { return covers(peer, network, other); });
    };
    const std::vector<JsonView> policies = isolating(network, pod, direction);
    const auto lets_through = [&](JsonView policy) {
      return std::ranges::any_of(policy["spec"][direction.rules].items(), allows);
    };
    if (policies.empty() || std::ranges::any_of(policies, lets_through)) return;
    issues.push_back({Verdict::failure, pod.qualified_name(),
                      fmt::format("The {} close{} TCP port {} between the members, for {}.",
                                  names_of(policies), policies.size() == 1 ? "s" : "", port, direction.rules),
                      "Apply this policy, which opens the port and takes nothing away.",
                      std::vector(1, opening(policies.front(), direction, port))});
  };
  check(kIngress, to, from);
  check(kEgress, from, to);
  return issues;
}

Issues isolated_by_us(const Network& network, JsonView pod) {
  Issues issues;
  for (const Direction& direction : {kIngress, kEgress}) {
    const std::vector<JsonView> policies = isolating(network, pod, direction);
    const auto ours = [](JsonView policy) { return policy.label(kNameLabel).text() == kSidecar; };
    if (policies.empty() || !std::ranges::all_of(policies, ours)) continue;
    issues.push_back(
        {Verdict::failure, pod.qualified_name(),
         fmt::format("Only our {} select{} the pod for {}, so the database is cut off from {}.",
                     names_of(policies), policies.size() == 1 ? "s" : "", direction.rules,
                     direction.type == kIngress.type ? "its clients and replicas"
                                                     : "the API server, DNS and the other members"),
         fmt::format("Take {} or this namespace out of the chart's value `networkPolicy`, or delete the "
                     "policy if you applied it by "
                     "hand. It is needed only where your own policies isolate the pods.",
                     direction.type)});
  }
  return issues;
}

}  // namespace hush::doctor
