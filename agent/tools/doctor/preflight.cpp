#include "tools/doctor/preflight.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/names.hpp"
#include "injector/inject/inject.hpp"
#include "tools/doctor/attempt.hpp"
#include "tools/doctor/gather.hpp"
#include "tools/doctor/installation_checks.hpp"
#include "tools/doctor/pods.hpp"
#include "tools/doctor/quota.hpp"
#include "tools/doctor/refusal.hpp"
#include "tools/terminal/human.hpp"

namespace hush::doctor {
namespace {

namespace json = boost::json;
using cluster::Session;

struct Trial {
  json::value pod;  // as admitted, or else as submitted
  std::optional<Refusal> refusal;
};

Task<Trial> dry_run(Session& session, json::value pod) {
  const std::string path = kube::path("v1", JsonView(pod).namespace_name(), "pods") + "?dryRun=All";
  Trial trial;
  try {
    trial.pod = co_await session.post(path, pod);
  } catch (const Failure& error) {
    Refusal refusal = read_refusal(error.what());
    if (!error.refused() || error.status == 401 || error.status == 429 || refusal.by == Refusal::By::rbac)
      throw;
    trial.pod = std::move(pod);
    // The dry run is charged beside the pod that it would replace, so check_quota has the last word.
    // Quotas are the last step of admission: a pod that gets this far has passed all others.
    if (refusal.by != Refusal::By::quota) trial.refusal = std::move(refusal);
  }
  co_return trial;
}

Issue stripped(const PatroniPod& pod) {
  return {Verdict::failure, pod.name,
          "Admission takes `restartPolicy: Always` off our containers, so the pod would never start.",
          std::string(kFixForRestartPolicy)};
}

Issue refused(const PatroniPod& pod, const Refusal& refusal, bool also_without_agent) {
  if (also_without_agent) {
    return {
        Verdict::failure, pod.name, "Refused even without the agent: " + refusal.cause,
        "Do not delete the pod until this is settled. If its controller has more rights than you, run this "
        "check with those."};
  }
  if (refusal.by == Refusal::By::lost_restart_policy) return stripped(pod);
  if (refusal.by == Refusal::By::limit_range) {
    return {Verdict::failure, pod.name, "Refused with the agent, by a LimitRange: " + refusal.cause,
            "Fit the chart's `resources` and `spare.resources` to the LimitRange, and pass them here with "
            "--config. Or relax the LimitRange."};
  }
  return {Verdict::failure, pod.name, "Refused with the agent: " + refusal.cause,
          "Allow this in the policy, or change the agent's image or resources in the chart's values and pass "
          "them here with --image or --config."};
}

Task<Issues> check_quotas(Session& session, const std::map<std::string, Usage>& usage) {
  Issues issues;
  for (const auto& in_namespace : usage) {
    const kube::Collection collection{kube::path("v1", in_namespace.first, "resourcequotas")};
    const json::array quotas = co_await session.list(collection);
    for (const JsonView quota : quotas)
      std::ranges::move(check_quota(quota, in_namespace.second), std::back_inserter(issues));
  }
  co_return issues;
}

// The webhook fits the sidecars to them.
Task<inject::Config> with_limit_ranges(Session& session, inject::Config config, std::string name_space) {
  const kube::Collection collection{kube::path("v1", name_space, "limitranges")};
  const auto ranges = co_await attempt(session, session.list(collection));
  if (ranges) config.limit_ranges.emplace(ranges->begin(), ranges->end());
  co_return config;
}

// So that a webhook that is installed already does not add the agent after all.
json::value with_opt_out(json::value pod) {
  set(ensure_object(pod, {"metadata", "annotations"}), kInjectKey, "false");
  return pod;
}

struct Findings {
  Check injectable{"injectable"};
  Check admitted{"admitted", "The API server would admit them"};
  Issues runtime;
  std::map<std::string, Usage> usage;  // of the agents still to come, by namespace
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
  if (name.empty() || sysctls(admitted) == sysctls(pod.view()) ||
      pod.view().annotation("patroni-hush/runtime-class").text() == name)
    co_return issues;
  const std::string path = kube::path("node.k8s.io/v1", "", "runtimeclasses", name);
  const auto object = co_await attempt(session, session.get(path));
  const std::string handler = object ? JsonView(*object)["handler"].str() : name;
  if (handler == "runc" || handler == "crun" || handler.starts_with("nvidia")) co_return issues;
  const bool sandbox = std::ranges::any_of(std::array{"runsc", "gvisor", "kata"}, [&](const char* word) {
    return handler.find(word) != std::string::npos;
  });
  issues.push_back({sandbox ? Verdict::failure : Verdict::warning, pod.name,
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
  set(ensure_object(admitted, {"metadata"}), "name", json::string(pod.summary.name));
  set(admitted, "status", pod.view()["status"].copy());
  return admitted;
}

Task<> try_pod(Session& session, const PatroniPod& pod, const inject::Config& config, Findings& findings) {
  const json::value bare = as_new(pod.object);
  Task<inject::Config> reading = with_limit_ranges(session, config, pod.view().namespace_name());
  const inject::Config local = co_await std::move(reading);
  const inject::Outcome outcome = inject::inject(bare, local, inject::Stage::admission);
  if (outcome.skipped) {
    Issue issue{Verdict::failure, pod.name, "Would not be injected (" + outcome.skipped->text() + ").",
                fix_for_skip(outcome.skipped->label())};
    findings.injectable.issues.push_back(std::move(issue));
    co_return;
  }
  const Trial trial = co_await dry_run(session, outcome.pod);
  add_agent_usage(findings.usage[pod.summary.name_space], trial.pod, pod.view());
  findings.members[pod.summary.name_space][pod.summary.cluster].push_back(in_place_of(pod, trial.pod));
  const Issues runtime = co_await check_runtime(session, pod, trial.pod);
  findings.runtime.insert(findings.runtime.end(), runtime.begin(), runtime.end());

  Issues& issues = findings.admitted.issues;
  if (trial.refusal) {
    const Trial control = co_await dry_run(session, with_opt_out(bare));
    issues.push_back(refused(pod, *trial.refusal, !pod.has_agent && control.refusal.has_value()));
  } else if (lost_restart_policy(trial.pod)) {
    issues.push_back(stripped(pod));
  } else if (!status::container_of(trial.pod, kSidecar).exists()) {
    issues.push_back({Verdict::failure, pod.name, "Admission takes the agent's container out again.",
                      "Keep the webhook that does so away from these pods. `kubectl get "
                      "mutatingwebhookconfigurations` lists the candidates."});
  }
}

// A member that is alone stands in for the ones that it may get.
Issues check_cluster(const Network& network, const std::vector<json::value>& members) {
  Issues issues;
  const auto add_new = [&issues](const Issues& found) {
    for (const Issue& issue : found) {
      if (std::ranges::find(issues, issue) == issues.end()) issues.push_back(issue);
    }
  };
  for (const json::value& from : members) {
    add_new(isolated_by_us(network, from));
    for (const json::value& to : members) {
      if (&from != &to || members.size() == 1) add_new(closed_peer_port(network, from, to));
    }
  }
  return issues;
}

Task<Issues> check_networks(Session& session, const Findings& findings) {
  Issues issues;
  for (const auto& in_namespace : findings.members) {
    const auto network = co_await read_network(session, in_namespace.first);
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

json::value as_new(const json::value& pod) {
  const JsonView live = pod;
  json::value spec = live["spec"].copy();
  if (json::object* fields = spec.if_object()) {
    fields->erase("nodeName");
    fields->erase("ephemeralContainers");
  }
  return {{"apiVersion", "v1"},
          {"kind", "Pod"},
          {"metadata",
           {{"generateName", live.name() + "-"},
            {"namespace", live.namespace_name()},
            {"labels", live["metadata"]["labels"].copy()},
            {"annotations", live["metadata"]["annotations"].copy()}}},
          {"spec", spec}};
}

Task<std::vector<Check>> preflight(Session& session, const inject::Config& config) {
  const std::string version = co_await server_version(session);
  std::vector<PatroniPod> pods = co_await list_patroni_pods(session, config);
  std::erase_if(pods,
                [](const PatroniPod& pod) { return pod.is_leaving() || inject::opted_out(pod.object); });
  if (pods.empty()) {
    throw advice("there is no Patroni pod " + session.where() + "; look elsewhere with -n NAMESPACE or -A");
  }

  Findings findings;
  findings.injectable.claim = "The agent can be added to " + terminal::count(pods.size(), "Patroni pod");
  for (const PatroniPod& pod : pods) co_await try_pod(session, pod, config, findings);
  const auto quotas = co_await attempt(session, check_quotas(session, findings.usage));

  const Issues networks = co_await check_networks(session, findings);

  std::vector<Check> checks{check_version(version), findings.injectable};
  if (findings.injectable.issues.size() < pods.size()) {
    checks.push_back(findings.admitted);
    checks.push_back({"quota", "Quotas have room for the agents",
                      quotas ? *quotas : Issues{unknown(quotas.error().message)}});
    checks.push_back({"runtime", "Their container runtimes allow the agent's sysctl", findings.runtime});
    checks.push_back({"peer-port", "NetworkPolicies let the agents reach each other", networks});
  }
  co_return checks;
}

}  // namespace hush::doctor
