#include "tools/doctor/installation_checks.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include <fmt/core.h>

#include "base/names.hpp"
#include "base/text.hpp"
#include "tools/doctor/api_address.hpp"
#include "tools/doctor/member_checks.hpp"
#include "tools/doctor/webhook_checks.hpp"
#include "tools/terminal/human.hpp"

namespace hush::doctor {
namespace {

namespace json = boost::json;

// Native sidecars are on by default from 1.29, and admission policies from 1.30.
constexpr Version kOldestKubernetes{1, 30, 0};

Issue not_injected(const PatroniPod& pod) {
  // The webhook's own verdict comes first: it may have presets that we lack.
  std::string reason = pod.view().annotation(kSkippedAnnotation).str();
  if (reason.empty() && pod.obstacle) reason = pod.obstacle->text();
  if (!reason.empty()) {
    return {Verdict::failure, pod.name, "Not injected (" + reason + ").",
            fix_for_skip(reason.substr(0, reason.find(':')))};
  }
  return {Verdict::failure, pod.name, "Created before the opt-in, or while the webhook was down.",
          "Re-create the pods with " + rollout_command(pod) + "."};
}

Issues injected(const Facts& facts) {
  if (facts.pods.empty()) {
    return {{Verdict::warning, "", "There is no Patroni pod " + facts.where + ".",
             "Name another namespace with -n, or run `patroni-hush doctor -A`."}};
  }
  Issues issues;
  for (const PatroniPod& pod : facts.pods) {
    if (pod.has_agent || pod.opted_out) continue;
    if (pod.opted_in) {
      issues.push_back(not_injected(pod));
    } else if (facts.namespaces_unread) {
      issues.push_back(unknown(facts.namespaces_unread->message));
    } else {
      issues.push_back({Verdict::warning, pod.name, "Runs Patroni, but has not opted in.",
                        fmt::format("`kubectl label namespace {} patroni-hush/inject=true`, then {}.",
                                    pod.view().namespace_name(), rollout_command(pod))});
    }
  }
  return issues;
}

// What the webhook would put in a new pod, and what the pods have.
Issues addressed(const Facts& facts, JsonView new_pod) {
  if (!facts.api_service) return {unknown(facts.api_service.error().message)};
  Issues issues = check_api_address(*facts.api_service, new_pod, "");
  for (const PatroniPod& pod : facts.pods)
    std::ranges::move(check_api_address(*facts.api_service, pod.view(), pod.name),
                      std::back_inserter(issues));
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
  const bool has_chart = facts.webhook && facts.webhook->has_value();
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

}  // namespace

std::optional<Version> parse_version(std::string_view text) {
  if (text.starts_with('v')) text.remove_prefix(1);
  const auto parts = split(text.substr(0, text.find_first_of("-+")), '.');
  if (parts.size() < 2) return std::nullopt;
  Version version{};
  for (std::size_t i = 0; i < std::min(parts.size(), version.size()); ++i) {
    const auto number = parse_integer<int>(parts[i]);
    if (!number) return std::nullopt;
    version.at(i) = *number;
  }
  return version;
}

std::string rollout_command(const PatroniPod& pod) {
  return fmt::format("`patroni-hush rollout -n {}`", pod.summary.name_space);
}

Check check_version(const std::string& version) {
  Check check{"kubernetes-version", "Kubernetes " + version + " is new enough"};
  const auto parsed = parse_version(version);
  if (!parsed) {
    check.issues = {unknown("the version cannot be read")};
  } else if (*parsed < kOldestKubernetes) {
    check.issues = {{Verdict::failure, "",
                     "The agent needs native sidecars, and the chart admission policies.",
                     fmt::format("Upgrade to {}.{} or later.", kOldestKubernetes[0], kOldestKubernetes[1])}};
  }
  return check;
}

bool lost_restart_policy(JsonView pod) {
  return std::ranges::any_of(std::array{kSidecar, kSpare}, [pod](std::string_view name) {
    const JsonView container = pod["spec"]["initContainers"].find("name", name);
    return container.exists() && container["restartPolicy"].text() != "Always";
  });
}

std::string fix_for_skip(std::string_view label) {
  static const std::map<std::string_view, std::string_view> kFixes{
      {"no_patroni", "Add a preset for these pods to the chart's values, then re-create them."},
      {"unsupported_operator", "There is none for this operator. Opt the pods out."},
      {"other_store", "None is needed: such a Patroni does not write its pod. Opt the pods out."},
      {"ambiguous_container",
       "Add that annotation where the operator takes it from, then re-create the pods."},
      {"runtime_class",
       "Try the sysctl in a test pod of that class. Add the annotation if the pod starts, or else opt the "
       "pods out."},
      {"limit_range", "Raise the LimitRange's maximum for a pod, or lower the pod's own resources."},
      {"host_network", "Take the pods off the host's network, or opt them out."},
      {"port_taken",
       "Move the agent's ports in the chart's values, or free the port, then re-create the pods."},
      {"no_token", "Let the pods mount their service account's token, then re-create them."},
      {"bad_annotation", "Correct the annotation where the operator takes it from, then re-create the pods."},
  };
  const auto fix = kFixes.find(label);
  return std::string(fix == kFixes.end() ? "Remove that from the pods' template, then re-create them."
                                         : fix->second);
}

std::vector<Check> check_installation(const Facts& facts) {
  std::vector<Check> checks{check_version(facts.version)};
  add_webhook_checks(checks, facts);
  checks.push_back({"pods-injected", "Patroni pods that opted in have an agent", injected(facts)});
  const bool any_agent = std::ranges::any_of(facts.pods, &PatroniPod::has_agent);
  const JsonView new_pod =
      facts.webhook && *facts.webhook ? JsonView((*facts.webhook)->injected) : JsonView();
  if (any_agent || new_pod.exists())
    checks.push_back({"api-address", kApiAddressClaim, addressed(facts, new_pod)});
  if (any_agent) {
    checks.push_back({"agents-running", "The agents are running", running_agents(facts)});
    checks.push_back({"rbac", "The agents have the permissions that they need", permitted(facts)});
  }
  return checks;
}

}  // namespace hush::doctor
