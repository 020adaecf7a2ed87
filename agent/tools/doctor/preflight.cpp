#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/json_edit.hpp"
#include "base/names.hpp"
#include "base/quantity.hpp"
#include "injector/inject/inject.hpp"
#include "tools/cluster/requests.hpp"
#include "tools/doctor/admission.hpp"
#include "tools/doctor/api_address.hpp"
#include "tools/doctor/checks.hpp"
#include "tools/doctor/gather.hpp"
#include "tools/doctor/webhook.hpp"
#include "tools/rollout/cost.hpp"
#include "tools/rollout/quota.hpp"
#include "tools/snapshot/objects.hpp"
#include "tools/terminal/human.hpp"

namespace hush::doctor {
namespace {

namespace json = boost::json;
using cluster::attempt;
using cluster::Session;

// The members of one namespace with their next pods, and what a quota has said of one more pod.
struct Replacements {
  std::vector<rollout::Manifests> pods;
  std::string refusal;
};

Task<Issues> check_quotas(Session& session, const std::map<std::string, Replacements>& namespaces) {
  Issues issues;
  for (const auto& each : namespaces) {
    const kube::Collection collection{kube::path("v1", each.first, "resourcequotas")};
    const json::array quotas = co_await session.list(collection);
    if (const auto obstacle = rollout::why_no_room(quotas, each.second.pods, each.second.refusal)) {
      issues.push_back({Verdict::failure, each.first, "With the agents, " + obstacle->text + ".",
                        "Raise the quota first, or a pod that you delete cannot come back."});
    }
  }
  co_return issues;
}

std::string describe_requests(const std::map<std::string, Replacements>& namespaces) {
  long double cpu = 0;
  long double memory = 0;
  for (const auto& [name, replacements] : namespaces) {
    for (const rollout::Manifests& each : replacements.pods) {
      for (const std::string_view sidecar : {kSidecar, kSpare}) {
        const JsonView requests = snapshot::container_of(each.next, sidecar)["resources"]["requests"];
        cpu += parse_quantity(requests["cpu"].text()).value_or(0);
        memory += parse_quantity(requests["memory"].text()).value_or(0);
      }
    }
  }
  if (cpu + memory == 0) return "nothing of their own, which keeps the pods' QoS class";
  return fmt::format("{:.0f}m of CPU and {} of memory in all", cpu * 1000,
                     terminal::bytes(static_cast<std::uint64_t>(memory)));
}

Task<Issues> check_costs(snapshot::Reader& reader, const Facts& facts, const std::vector<PatroniPod>& pods) {
  Issues issues;
  for (const Cluster& cluster : facts.snapshot.clusters) {
    if (std::ranges::none_of(pods, [&](const PatroniPod& each) { return &each.cluster == &cluster; }))
      continue;
    const std::vector<rollout::Cost> costs = co_await rollout::costs_of_adding(reader, cluster);
    for (const rollout::Cost& cost : costs) {
      issues.push_back(
          {Verdict::warning, cluster.identity.qualified_name(),
           "Adding the agent has a cost: " + cost.text + ".",
           fmt::format("`rollout` skips this cluster until that has changed, or you give it `--accept {}`.",
                       name_of(cost.kind))});
    }
  }
  co_return issues;
}

struct Findings {
  Check injectable{"injectable"};
  Check admitted{"admitted", "The API server would admit them"};
  Issues runtime;
  Issues proxy;
  Issues address;
  Issues drain;
  std::map<std::string, Replacements> replacements;  // by namespace
  // The pods as they would be, by namespace and cluster.
  std::map<std::string, std::map<std::string, std::vector<json::value>>> members;
};

// Only the node can refuse the sysctl, so no dry run shows it. The class's handler tells more than its name,
// and a later webhook may be what sets the class.
Task<Issues> check_runtime(Session& session, const PatroniPod& pod, JsonView admitted) {
  const std::string name = admitted["spec"]["runtimeClassName"].str();
  const auto sysctls = [](JsonView each) {
    return each["spec"]["securityContext"]["sysctls"].items().size();
  };
  Issues issues;
  if (name.empty() || sysctls(admitted) == sysctls(pod.manifest) ||
      pod.manifest.annotation("patroni-hush/runtime-class").text() == name)
    co_return issues;
  const std::string path = kube::path("node.k8s.io/v1", "", "runtimeclasses", name);
  const auto object = co_await attempt(session, session.get(path));
  const std::string handler = object ? JsonView(*object)["handler"].str() : name;
  if (handler == "runc" || handler == "crun" || handler.starts_with("nvidia")) co_return issues;
  const bool sandbox = std::ranges::any_of(std::array{"runsc", "gvisor", "kata"}, [&](const char* word) {
    return handler.find(word) != std::string::npos;
  });
  issues.push_back({sandbox ? Verdict::failure : Verdict::warning, pod.name(),
                    fmt::format("The runtime class {} (handler {}) may refuse our sysctl "
                                "net.ipv4.ip_unprivileged_port_start, and the pod would then not start.",
                                name, handler),
                    fmt::format("Try the sysctl in a test pod of that class. If that starts, annotate the "
                                "pods with patroni-hush/runtime-class={}. If not, opt them out.",
                                name)});
  co_return issues;
}

// With the name and address that it has now, by which policies are judged and reported.
json::value in_place_of(const PatroniPod& pod, json::value admitted) {
  set(ensure_object(admitted, {"metadata"}), "name", json::string(pod.pod.name));
  set(admitted, "status", pod.manifest["status"].copy());
  return admitted;
}

void add_new(Issues& issues, const Issues& found) {
  for (const Issue& issue : found) {
    if (std::ranges::find(issues, issue) == issues.end()) issues.push_back(issue);
  }
}

bool has_empty_dir(JsonView pod) {
  return std::ranges::any_of(pod["spec"]["volumes"].items(),
                             [](JsonView volume) { return volume["emptyDir"].exists(); });
}

Task<> try_pod(const snapshot::Reader& reader, const Facts& facts, const PatroniPod& pod,
               const Injector& injector, Findings& findings) {
  Session& session = reader.session();
  const Admission admission = co_await admit(reader, facts, pod, injector);
  add_new(findings.injectable.issues, admission.skipped);
  add_new(findings.admitted.issues, admission.refused);
  if (admission.pod.is_null()) co_return;

  Replacements& replacements = findings.replacements[pod.pod.name_space];
  replacements.pods.push_back({.pod = pod.manifest.copy(), .next = admission.pod});
  replacements.refusal += admission.quota_refusal;
  findings.members[pod.pod.name_space][pod.cluster.identity.name].push_back(in_place_of(pod, admission.pod));
  add_new(findings.runtime, co_await check_runtime(session, pod, admission.pod));
  add_new(findings.proxy, co_await check_proxy(session, pod, admission.pod));
  if (facts.api_service) add_new(findings.address, check_api_address(*facts.api_service, admission.pod));
  if (!has_empty_dir(pod.manifest) && has_empty_dir(admission.pod)) {
    findings.drain.push_back({Verdict::ok, pod.name(),
                              "Our volumes would be the pod's first emptyDirs, so `kubectl drain` would need "
                              "--delete-emptydir-data."});
  }
}

// Replacing the pods of a database that is not well can take it down. That is `doctor`'s failure, and here a
// warning.
Check check_health(const Facts& facts) {
  Check health{"databases", "The databases show no fault"};
  for (Check& check : check_databases(facts)) {
    for (Issue& issue : check.issues) {
      // A member that is only starting is no obstacle: `rollout` waits for it.
      if ((check.id == "patroni" || check.id == "pods-ready") && issue.verdict == Verdict::warning) continue;
      issue.verdict = std::min(issue.verdict, Verdict::warning);
      health.issues.push_back(std::move(issue));
    }
  }
  return health;
}

// A member that is alone stands in for the ones that it may get.
Issues check_cluster(const Network& network, const std::vector<json::value>& members) {
  Issues issues;
  for (const json::value& from : members) {
    add_new(issues, isolated_by_us(network, from));
    for (const json::value& to : members) {
      if (&from != &to || members.size() == 1) add_new(issues, closed_peer_port(network, from, to));
    }
  }
  return issues;
}

Task<Issues> check_networks(Session& session, const Facts& facts, const Findings& findings) {
  Issues issues;
  for (const auto& in_namespace : findings.members) {
    const auto network = co_await read_network(session, facts, in_namespace.first);
    if (!network) {
      issues.push_back(unknown(network.error().message));
      continue;
    }
    for (const auto& cluster : in_namespace.second)
      std::ranges::move(check_cluster(*network, cluster.second), std::back_inserter(issues));
  }
  co_return issues;
}

}  // namespace

Task<std::vector<Check>> preflight(snapshot::Reader& reader, const Facts& facts, bool config_is_given) {
  Session& session = reader.session();
  std::vector<PatroniPod> pods;
  for (const PatroniPod& each : facts.pods()) {
    // A namespace that has opted out can be tried all the same, though not through the webhook.
    if (!inject::opted_out(each.manifest.value())) pods.push_back(each);
  }
  if (pods.empty())
    throw advice("there is no Patroni pod " + session.where() + "; look elsewhere with -n NAMESPACE or -A");

  Findings findings;
  findings.injectable.claim = "The agent can be added to " + terminal::count(pods.size(), "Patroni pod");
  Injector injector{config_is_given};
  if (const auto webhook = co_await attempt(session, find_webhook(session)))
    injector.webhook.emplace(*webhook);
  if (!facts.api_service) findings.address = {unknown(facts.api_service.error().message)};
  for (const PatroniPod& pod : pods) co_await try_pod(reader, facts, pod, injector, findings);

  std::vector<Check> checks{check_version(facts.version), check_health(facts), findings.injectable};
  if (findings.injectable.issues.size() == pods.size()) co_return checks;
  const auto quotas = co_await attempt(session, check_quotas(session, findings.replacements));
  checks.push_back(findings.admitted);
  Issues costs = co_await check_costs(reader, facts, pods);
  checks.push_back(
      {"costs", "Replacing the pods has no cost that you would have to accept", std::move(costs)});
  checks.push_back({"api-address", kApiAddressClaim, findings.address});
  checks.push_back({"reservation", "The sidecars would reserve " + describe_requests(findings.replacements),
                    findings.drain});
  checks.push_back({"quota", "Quotas have room for the agents",
                    quotas ? *quotas : Issues{unknown(quotas.error().message)}});
  checks.push_back({"runtime", "Their container runtimes allow the agent's sysctl", findings.runtime});
  checks.push_back(
      {"proxy", "No HTTP proxy would come between callbacks and the API server", findings.proxy});
  checks.push_back({"peer-port", "NetworkPolicies let the agents reach each other",
                    co_await check_networks(session, facts, findings)});
  co_return checks;
}

}  // namespace hush::doctor
