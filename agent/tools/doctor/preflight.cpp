#include "tools/doctor/preflight.hpp"

#include "base/names.hpp"
#include "injector/inject/inject.hpp"
#include "tools/doctor/attempt.hpp"
#include "tools/doctor/gather.hpp"
#include "tools/doctor/installation_checks.hpp"
#include "tools/doctor/pods.hpp"
#include "tools/doctor/quota.hpp"
#include "tools/terminal/human.hpp"

namespace hush::doctor {
namespace {

namespace json = boost::json;
using cluster::Session;

struct Trial {
  json::value pod;      // as admitted, or else as submitted
  std::string refusal;  // empty if it would be admitted
};

bool mentions(const Failure& error, std::string_view words) {
  return std::string_view(error.what()).find(words) != std::string_view::npos;
}

Task<Trial> dry_run(Session& session, json::value pod) {
  const std::string path = kube::path("v1", JsonView(pod).namespace_name(), "pods") + "?dryRun=All";
  Trial trial;
  try {
    trial.pod = co_await session.post(path, pod);
  } catch (const Failure& error) {
    if (!error.refused() || error.status == 401 || mentions(error, "cannot create resource")) throw;
    trial.pod = std::move(pod);
    // The dry run is charged beside the pod that it would replace, so check_quota has the last word.
    // Quotas are the last step of admission: a pod that gets this far has passed all others.
    if (!mentions(error, "exceeded quota: ")) trial.refusal = error.what();
  }
  co_return trial;
}

// Without the pod's name, equal refusals share a line.
std::string cause_of(const std::string& refusal) {
  for (const std::string_view lead : {"is forbidden: ", "is invalid: "}) {
    if (const auto at = refusal.find(lead); at != std::string::npos) return refusal.substr(at + lead.size());
  }
  return refusal;
}

Issue refused(const PatroniPod& pod, const std::string& refusal, bool also_without_agent) {
  if (also_without_agent) {
    return {
        Verdict::failure, pod.name, "Refused even without the agent: " + cause_of(refusal),
        "Do not delete the pod until this is settled. If its controller has more rights than you, run this "
        "check with those."};
  }
  return {Verdict::failure, pod.name, "Refused with the agent: " + cause_of(refusal),
          "Allow this in the policy, or change the agent's image or resources in the chart's values and pass "
          "them "
          "here with --image or --config."};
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
  std::map<std::string, Usage> usage;  // of the agents still to come, by namespace
};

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
  if (!pod.has_agent) add_agent_usage(findings.usage[pod.view().namespace_name()], trial.pod);
  if (trial.refusal.empty()) co_return;
  const Trial control = co_await dry_run(session, with_opt_out(bare));
  findings.admitted.issues.push_back(refused(pod, trial.refusal, !pod.has_agent && !control.refusal.empty()));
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
  std::erase_if(pods, [](const PatroniPod& pod) { return inject::opted_out(pod.object); });
  if (pods.empty()) {
    throw advice("there is no Patroni pod " + session.where() + "; look elsewhere with -n NAMESPACE or -A");
  }

  Findings findings;
  findings.injectable.claim = "The agent can be added to " + terminal::count(pods.size(), "Patroni pod");
  for (const PatroniPod& pod : pods) co_await try_pod(session, pod, config, findings);
  const auto quotas = co_await attempt(session, check_quotas(session, findings.usage));

  std::vector<Check> checks{check_version(version), findings.injectable};
  if (findings.injectable.issues.size() < pods.size()) {
    checks.push_back(findings.admitted);
    checks.push_back({"quota", "Quotas have room for the agents",
                      quotas ? *quotas : Issues{unknown(quotas.error().message)}});
  }
  co_return checks;
}

}  // namespace hush::doctor
