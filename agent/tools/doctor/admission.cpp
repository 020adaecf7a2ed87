#include "tools/doctor/admission.hpp"

#include <fmt/core.h>

#include "base/json_edit.hpp"
#include "base/names.hpp"
#include "injector/inject/inject.hpp"
#include "tools/doctor/attempt.hpp"
#include "tools/doctor/installation_checks.hpp"
#include "tools/doctor/trial.hpp"
#include "tools/doctor/webhook_checks.hpp"

namespace hush::doctor {
namespace {

using cluster::Session;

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

Issue not_injectable(const PatroniPod& pod, const std::string& reason) {
  return {Verdict::failure, pod.name, "Would not be injected (" + reason + ").",
          fix_for_skip(reason.substr(0, reason.find(':')))};
}

// The dry run is charged beside the pod that it would replace, so check_quota has the last word. Quotas are
// the last step of admission: a pod that gets that far has passed all others.
bool is_refused(const Trial& trial) {
  return trial.refusal && trial.refusal->by != Refusal::By::quota;
}

std::string_view registry_of(std::string_view image) {
  const std::size_t slash = image.find('/');
  return slash == std::string_view::npos ? "" : image.substr(0, slash);
}

// A webhook that is called before ours, and not again, never sees our containers.
std::optional<Issue> misses_mirror(const PatroniPod& pod, JsonView submitted, JsonView admitted) {
  const auto image = [](JsonView each, std::string_view name) {
    return status::container_of(each, name)["image"].text();
  };
  const std::string& patroni = pod.summary.patroni_container;
  const std::string_view mirror = registry_of(image(admitted, patroni));
  const std::string_view ours = image(admitted, kSidecar);
  if (mirror == registry_of(image(submitted, patroni)) || mirror == registry_of(ours)) return std::nullopt;
  return Issue{
      Verdict::warning, pod.name,
      fmt::format("Admission points Patroni's image at {}, but leaves ours at {}. If the nodes cannot "
                  "pull that, the pod would never start.",
                  mirror, ours),
      "Set the chart's image.registry to the mirror, or give the webhook that rewrites images "
      "`reinvocationPolicy: IfNeeded`."};
}

// A pod that is submitted with our containers shows them to every webhook, whatever the order would be.
std::optional<Issue> relies_on_mirror(const PatroniPod& pod, JsonView submitted, JsonView admitted) {
  const std::string_view given = status::container_of(submitted, kSidecar)["image"].text();
  const std::string_view changed = status::container_of(admitted, kSidecar)["image"].text();
  if (changed.empty() || changed == given) return std::nullopt;
  return Issue{
      Verdict::warning, pod.name,
      fmt::format("Admission changes our image to {}. It may not do so once our webhook adds the containers.",
                  changed),
      "Set the chart's image.registry to the mirror, or run this check again after installing the chart and "
      "before labelling the namespace."};
}

Task<> judge(Session& session, const PatroniPod& pod, const json::value& bare, Trial trial,
             Admission& admission) {
  if (is_refused(trial)) {
    const Trial control = co_await dry_run(session, with_opt_out(bare));
    admission.refused.push_back(refused(pod, *trial.refusal, is_refused(control)));
  } else if (trial.refusal) {
    admission.quota = {
        {Verdict::warning, pod.name,
         "`rollout` would skip this cluster, because its dry run needs room for one more pod: " +
             trial.refusal->cause,
         "Raise the quota by one member's resources for the length of the rollout."}};
  } else if (lost_restart_policy(trial.pod)) {
    admission.refused.push_back(stripped(pod));
  } else if (!status::container_of(trial.pod, kSidecar).exists()) {
    admission.refused.push_back({Verdict::failure, pod.name,
                                 "Admission takes the agent's container out again.",
                                 "Keep the webhook that does so away from these pods. `kubectl get "
                                 "mutatingwebhookconfigurations` lists the candidates."});
  } else if (auto issue = misses_mirror(pod, bare, trial.pod)) {
    admission.refused.push_back(std::move(*issue));
  }
  if (!trial.refusal) admission.pod = std::move(trial.pod);
}

// Returns false if the webhook was not there to try.
Task<bool> through_webhook(Session& session, const PatroniPod& pod, const json::value& bare,
                           const Injector& injector, Admission& admission) {
  const auto holder =
      co_await attempt(session, session.get(kube::path("v1", "", "namespaces", pod.summary.name_space)));
  const std::string label = holder ? JsonView(*holder).label(kInjectKey).str() : "";
  if (label == "false") co_return false;

  Trial trial = co_await dry_run(session, inject::opted_in(bare, label) ? bare : with_opt_in(bare));
  if (!trial.refusal && !trial.met_webhook()) {
    if (injector.is_installed) admission.refused.push_back(webhook_not_called());
    co_return false;
  }
  const bool certain = injector.is_installed || is_refused(trial) || !trial.refusal;
  if (const JsonView reason = JsonView(trial.pod).annotation(kSkippedAnnotation); reason.exists()) {
    admission.skipped.push_back(not_injectable(pod, reason.str()));
  } else {
    co_await judge(session, pod, bare, std::move(trial), admission);
  }
  co_return certain;
}

// Injects the pod as the webhook would, with the sidecars fitted to the namespace's LimitRanges.
Task<inject::Outcome> inject_here(Session& session, const Successor& next, inject::Config config) {
  const kube::Collection collection{kube::path("v1", JsonView(next.pod).namespace_name(), "limitranges")};
  const auto ranges = co_await attempt(session, session.list(collection));
  if (ranges) config.limit_ranges.emplace(ranges->begin(), ranges->end());
  co_return inject::inject(next.pod, config,
                           next.from_template ? inject::Stage::manifest : inject::Stage::admission);
}

}  // namespace

Task<Admission> admit(Session& session, const PatroniPod& pod, const Injector& injector) {
  Admission admission;
  const Successor next = co_await next_pod(session, pod);
  bool tried = false;
  if (injector.is_installed != false)
    tried = co_await through_webhook(session, pod, next.pod, injector, admission);
  const bool settled = tried && !injector.config_is_given;
  if (settled && (!admission.pod.is_null() || !admission.skipped.empty())) co_return admission;

  inject::Outcome outcome = co_await inject_here(session, next, injector.config);
  // A template does not show what admission adds, such as a runtime class, or withholds, such as a token.
  if (!outcome.skipped && pod.obstacle && pod.obstacle->reason != inject::SkipReason::limit_range)
    outcome.skipped = pod.obstacle;
  if (outcome.skipped) {
    if (!settled) admission.skipped = {not_injectable(pod, outcome.skipped->text())};
    co_return admission;
  }
  // The API server does not send a refused pod back, so the later checks then go by this one.
  admission.pod = outcome.pod;
  if (settled) co_return admission;
  // Opted out, so that an installed webhook does not put its own settings in place of these.
  Trial trial = co_await dry_run(session, with_opt_out(outcome.pod));
  if (auto issue = relies_on_mirror(pod, outcome.pod, trial.pod); issue && !tried)
    admission.refused.push_back(std::move(*issue));
  co_await judge(session, pod, next.pod, std::move(trial), admission);
  co_return admission;
}

}  // namespace hush::doctor
