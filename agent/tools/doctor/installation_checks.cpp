#include <algorithm>
#include <map>
#include <utility>

#include <fmt/core.h>

#include "tools/doctor/api_address.hpp"
#include "tools/doctor/checks.hpp"
#include "tools/doctor/fixes.hpp"
#include "tools/snapshot/patroni.hpp"
#include "tools/terminal/human.hpp"

namespace hush::doctor {
namespace {

namespace json = boost::json;

// Native sidecars are on by default from 1.29, and admission policies from 1.30.
constexpr snapshot::Version kOldestKubernetes{1, 30, 0};

// What the webhook would put in a new pod, and what the pods have.
Issues addressed(const Facts& facts, JsonView new_pod) {
  if (!facts.api_service) return {unknown(facts.api_service.error().message)};
  Issues issues = check_api_address(*facts.api_service, new_pod);
  for (const PatroniPod& each : facts.pods()) {
    std::ranges::move(
        check_api_address(*facts.api_service, each.manifest, each.name(), rollout_command(each.cluster)),
        std::back_inserter(issues));
  }
  return issues;
}

// A Role of its own, because an operator undoes changes to the ones that it owns.
std::vector<json::value> role_for(const std::string& name_space, const std::string& account,
                                  const std::vector<Right>& rights) {
  std::map<std::pair<std::string, std::string>, json::array> verbs;
  for (const Right& right : rights) verbs[{right.group, right.resource}].emplace_back(right.verb);
  json::array rules;
  for (const auto& [resource, allowed] : verbs) {
    json::object rule;
    rule["apiGroups"] = json::array(1, json::value(resource.first));
    rule["resources"] = json::array(1, json::value(resource.second));
    rule["verbs"] = allowed;
    rules.push_back(std::move(rule));
  }
  const std::string name = "patroni-hush-" + account;
  json::object role{{"apiVersion", "rbac.authorization.k8s.io/v1"},
                    {"kind", "Role"},
                    {"metadata", json::object{{"name", name}, {"namespace", name_space}}}};
  json::object binding = role;
  role["rules"] = std::move(rules);
  binding["kind"] = "RoleBinding";
  binding["roleRef"] =
      json::object{{"apiGroup", "rbac.authorization.k8s.io"}, {"kind", "Role"}, {"name", name}};
  binding["subjects"] =
      json::array(1, json::object{{"kind", "ServiceAccount"}, {"name", account}, {"namespace", name_space}});
  return {json::value(std::move(role)), json::value(std::move(binding))};
}

Issues permitted(const Facts& facts) {
  if (!facts.missing_rights) return {unknown(facts.missing_rights.error().message)};
  const bool has_chart = facts.webhook && facts.webhook->is_registered();
  Issues issues;
  for (const auto& [account, rights] : *facts.missing_rights) {
    std::vector<std::string> words;
    for (const Right& right : rights) words.push_back(right.verb + " " + right.resource);
    const bool chart_grants = has_chart && std::ranges::all_of(rights, [](const Right& right) {
                                return right.resource == "leases";
                              });
    issues.push_back({Verdict::failure, account.first + "/" + account.second,
                      "This service account may not " + terminal::listing(words, words.size()) + ".",
                      chart_grants ? "Label its namespace patroni-hush/inject, or add it to the chart's "
                                     "value `namespaces`. Or apply this Role."
                                   : "Apply this Role.",
                      role_for(account.first, account.second, rights)});
  }
  return issues;
}

Issues harmless_policies(const Facts& facts) {
  Issues issues;
  for (const PatroniPod& each : facts.pods_with_agent()) {
    const auto& network = facts.networks.at(each.pod.name_space);
    if (!network) return {unknown(network.error().message)};
    std::ranges::move(isolated_by_us(*network, each.manifest), std::back_inserter(issues));
  }
  return issues;
}

}  // namespace

Check check_version(const std::string& version) {
  Check check{"kubernetes-version", "Kubernetes " + version + " is new enough"};
  const auto parsed = snapshot::parse_version(version);
  if (!parsed) {
    check.issues = {unknown("the version cannot be read")};
  } else if (*parsed < kOldestKubernetes) {
    check.issues = {{Verdict::failure, "",
                     "Kubernetes " + version +
                         " is too old: the agent needs native sidecars, and the chart admission policies.",
                     fmt::format("Upgrade to {}.{} or later.", kOldestKubernetes[0], kOldestKubernetes[1])}};
  }
  return check;
}

std::vector<Check> check_installation(const Facts& facts) {
  std::vector<Check> checks{check_version(facts.version)};
  add_webhook_checks(checks, facts);
  add_pod_checks(checks, facts);
  const bool any_agent = !facts.pods_with_agent().empty();
  const JsonView new_pod = facts.webhook ? JsonView(facts.webhook->injected) : JsonView();
  if (any_agent || new_pod.exists())
    checks.push_back({"api-address", kApiAddressClaim, addressed(facts, new_pod)});
  if (!any_agent) return checks;
  checks.push_back({"rbac", "The agents have the permissions that they need", permitted(facts)});
  checks.push_back(
      {"network-policies", "No NetworkPolicy of ours cuts a database off", harmless_policies(facts)});
  add_slice_check(checks, facts);
  return checks;
}

}  // namespace hush::doctor
