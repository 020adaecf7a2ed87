#include "tools/doctor/admission.hpp"

#include <fmt/core.h>

#include "base/json_edit.hpp"
#include "base/names.hpp"
#include "injector/inject/inject.hpp"
#include "tools/cluster/requests.hpp"
#include "tools/doctor/checks.hpp"
#include "tools/doctor/fixes.hpp"
#include "tools/snapshot/objects.hpp"

namespace hush::doctor {
namespace {

using cluster::Session;
using snapshot::dry_run;
using snapshot::DryRun;
using snapshot::Refusal;
using snapshot::with_opt_out;

// Whether one of our sidecars is an ordinary init container, which would hold Patroni back for ever.
bool lost_restart_policy(JsonView pod) {
  return snapshot::parse_container(pod, kSidecar).is_init || snapshot::parse_container(pod, kSpare).is_init;
}

Issue stripped(const PatroniPod& pod) {
  return {Verdict::failure, pod.name(),
          "Admission takes `restartPolicy: Always` off our containers, so the pod would never start.",
          std::string(kFixForRestartPolicy)};
}

Issue refused(const PatroniPod& pod, const Refusal& refusal, bool also_without_agent) {
  if (also_without_agent) {
    return {
        Verdict::failure, pod.name(), "Refused even without the agent: " + refusal.cause,
        "Do not delete the pod until this is settled. If its controller has more rights than you, run this "
        "check with those."};
  }
  if (refusal.by == Refusal::By::lost_restart_policy) return stripped(pod);
  if (refusal.by == Refusal::By::limit_range) {
    return {Verdict::failure, pod.name(), "Refused with the agent, by a LimitRange: " + refusal.cause,
            "Fit the chart's `resources` and `spare.resources` to the LimitRange, and pass them here with "
            "--config. Or relax the LimitRange."};
  }
  return {Verdict::failure, pod.name(), "Refused with the agent: " + refusal.cause,
          "Allow this in the policy, or change the agent's image or resources in the chart's values and pass "
          "them here with --image or --config."};
}

Issue not_injectable(const PatroniPod& pod, const std::string& reason) {
  return {Verdict::failure, pod.name(), "Would not be injected (" + reason + ").", fix_for_skip(reason)};
}

// The dry run is charged beside the pod that it would replace, so check_quotas() has the last word. Quotas
// are the last step of admission: a pod that gets that far has passed all others.
bool is_refused(const DryRun& result) {
  return result.refusal && !result.is_over_quota();
}

std::string_view registry_of(std::string_view image) {
  const std::size_t slash = image.find('/');
  return slash == std::string_view::npos ? "" : image.substr(0, slash);
}

// A webhook that is called before ours, and not again, never sees our containers.
std::optional<Issue> misses_mirror(const PatroniPod& pod, JsonView submitted, JsonView admitted) {
  const auto image = [](JsonView each, std::string_view name) {
    return snapshot::container_of(each, name)["image"].text();
  };
  const std::string& patroni = pod.pod.patroni.name;
  const std::string_view mirror = registry_of(image(admitted, patroni));
  const std::string_view ours = image(admitted, kSidecar);
  if (mirror == registry_of(image(submitted, patroni)) || mirror == registry_of(ours)) return std::nullopt;
  return Issue{
      Verdict::warning, pod.name(),
      fmt::format("Admission points Patroni's image at {}, but leaves ours at {}. If the nodes cannot "
                  "pull that, the pod would never start.",
                  mirror, ours),
      "Set the chart's image.registry to the mirror, or give the webhook that rewrites images "
      "`reinvocationPolicy: IfNeeded`."};
}

// A pod that is submitted with our containers shows them to every webhook, whatever the order would be.
std::optional<Issue> relies_on_mirror(const PatroniPod& pod, JsonView submitted, JsonView admitted) {
  const std::string_view given = snapshot::container_of(submitted, kSidecar)["image"].text();
  const std::string_view changed = snapshot::container_of(admitted, kSidecar)["image"].text();
  if (changed.empty() || changed == given) return std::nullopt;
  return Issue{
      Verdict::warning, pod.name(),
      fmt::format("Admission changes our image to {}. It may not do so once our webhook adds the containers.",
                  changed),
      "Set the chart's image.registry to the mirror, or run this check again after installing the chart and "
      "before labelling the namespace."};
}

Task<> judge(Session& session, const PatroniPod& pod, const json::value& bare, DryRun result,
             Admission& admission) {
  if (is_refused(result)) {
    const DryRun control = co_await dry_run(session, with_opt_out(bare));
    admission.refused.push_back(refused(pod, *result.refusal, is_refused(control)));
  } else if (result.refusal) {
    admission.quota_refusal = result.refusal->cause;
  } else if (lost_restart_policy(result.pod)) {
    admission.refused.push_back(stripped(pod));
  } else if (!snapshot::container_of(result.pod, kSidecar).exists()) {
    admission.refused.push_back({Verdict::failure, pod.name(),
                                 "Admission takes the agent's container out again.",
                                 "Keep the webhook that does so away from these pods. `kubectl get "
                                 "mutatingwebhookconfigurations` lists the candidates."});
  } else if (auto issue = misses_mirror(pod, bare, result.pod)) {
    admission.refused.push_back(std::move(*issue));
  }
  if (!result.refusal) admission.pod = std::move(result.pod);
}

// Returns false if the webhook was not there to try.
Task<bool> through_webhook(Session& session, const PatroniPod& pod, const json::value& bare,
                           const Injector& injector, Admission& admission) {
  DryRun result = co_await dry_run(session, pod.opted_in ? bare : snapshot::with_opt_in(bare));
  if (!result.refusal && !result.met_webhook()) {
    if (injector.is_installed())
      admission.refused.push_back(webhook_not_called(*injector.webhook, pod.pod.name_space));
    co_return false;
  }
  const bool certain = injector.is_installed() || is_refused(result) || !result.refusal;
  if (const JsonView reason = JsonView(result.pod).annotation(kSkippedAnnotation); reason.exists()) {
    admission.skipped.push_back(not_injectable(pod, reason.str()));
  } else {
    co_await judge(session, pod, bare, std::move(result), admission);
  }
  co_return certain;
}

// Injects the pod as the webhook would, with the sidecars fitted to the namespace's LimitRanges.
Task<inject::Outcome> inject_here(Session& session, const PatroniPod& pod, const json::value& next,
                                  inject::Config config) {
  const kube::Collection collection{kube::path("v1", pod.pod.name_space, "limitranges")};
  const auto ranges = co_await cluster::attempt(session, session.list(collection));
  if (ranges) config.limit_ranges.emplace(ranges->begin(), ranges->end());
  co_return inject::inject(next, config, pod.member.set ? inject::Stage::manifest : inject::Stage::admission);
}

}  // namespace

Task<Admission> admit(const snapshot::Reader& reader, const Facts& facts, const PatroniPod& pod,
                      const Injector& injector) {
  Admission admission;
  Session& session = reader.session();
  json::value next = co_await next_pod(reader, pod.pod.name_space, pod.member);
  next = snapshot::without_agent(std::move(next));
  bool tried = false;
  if ((!injector.webhook || injector.is_installed()) && facts.opt_in_label(pod.pod.name_space) != "false")
    tried = co_await through_webhook(session, pod, next, injector, admission);
  const bool settled = tried && !injector.config_is_given;
  if (settled && (!admission.pod.is_null() || !admission.skipped.empty())) co_return admission;

  inject::Outcome outcome = co_await inject_here(session, pod, next, *facts.config);
  // A template does not show what admission adds, such as a runtime class, or withholds, such as a token.
  std::string reason = outcome.skipped ? outcome.skipped->text() : obstacle_in(pod, *facts.config);
  if (!outcome.skipped && reason.starts_with("limit_range")) reason.clear();
  if (!reason.empty()) {
    if (!settled) admission.skipped = {not_injectable(pod, reason)};
    co_return admission;
  }
  // The API server does not send a refused pod back, so the later checks then go by this one.
  admission.pod = outcome.pod;
  if (settled) co_return admission;
  // Opted out, so that an installed webhook does not put its own settings in place of these.
  DryRun result = co_await dry_run(session, with_opt_out(outcome.pod));
  if (auto issue = relies_on_mirror(pod, outcome.pod, result.pod); issue && !tried)
    admission.refused.push_back(std::move(*issue));
  co_await judge(session, pod, next, std::move(result), admission);
  co_return admission;
}

}  // namespace hush::doctor
