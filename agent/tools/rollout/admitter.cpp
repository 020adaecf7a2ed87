#include "tools/rollout/admitter.hpp"

#include <fmt/core.h>

#include "base/names.hpp"
#include "injector/inject/inject.hpp"
#include "tools/cluster/successor.hpp"
#include "tools/rollout/injection.hpp"
#include "tools/rollout/manifests.hpp"

namespace hush::rollout {

Task<Admission> Admitter::dry_run(const std::string& name_space, const json::value& pod) {
  Admission admission;
  try {
    admission.pod = co_await session_.post(kube::path("v1", name_space, "pods") + "?dryRun=All", pod);
  } catch (const Failure& failure) {
    if (!failure.refused() || failure.refused(401) || failure.refused(429) || failure.status > 500) throw;
    admission.refusal = failure.what();
  }
  co_return admission;
}

Task<std::string> Admitter::try_eviction(JsonView pod) {
  // With `dryRun` last, the session would take a budget's 429 for overload, and keep asking.
  const std::string path = kube::path("v1", pod.namespace_name(), "pods", pod.name()) +
                           "/eviction?dryRun=All&fieldManager=patroni-hush";
  try {
    co_await session_.post(path, eviction_of(pod));
  } catch (const Failure& failure) {
    if (!failure.refused()) throw;
    // The API server gives this refusal no status or reason of its own.
    if (std::string_view(failure.what()).find("more than one PodDisruptionBudget") !=
        std::string_view::npos) {
      co_return fmt::format(
          "more than one PodDisruptionBudget covers it, and Kubernetes evicts no such pod; `kubectl -n {} "
          "get pdb` lists them",
          pod.namespace_name());
    }
    if (failure.refused(403)) co_return failure.what();
  }
  co_return "";
}

Task<TrialChoice> Admitter::choose_trial(const Identity& identity, const Member& member, JsonView wanted) {
  const std::string image = our_container(wanted, kSidecar)["image"].str();
  const auto registry_of = [](std::string_view name) { return name.substr(0, name.find('/') + 1); };
  TrialChoice choice;
  for (TrialStyle style : trial_styles(wanted)) {
    Admission trial = co_await dry_run(identity.name_space, trial_pod(identity, member, wanted, style, true));
    std::string given(tried_image(trial.pod));
    // A mirror may put its prefix before a name that has it already.
    const std::string prefix = given.ends_with(image) ? given.substr(0, given.size() - image.size()) : "";
    if (!prefix.empty() && image.starts_with(prefix)) {
      style.image = image.substr(prefix.size());
      trial = co_await dry_run(identity.name_space, trial_pod(identity, member, wanted, style, true));
      given = tried_image(trial.pod);
    }
    if (trial.refusal.empty() && given == image) co_return TrialChoice{.style = style};
    choice.refusal = trial.refusal.empty() ? "a trial pod gets the image " + given : trial.refusal;
    if (trial.refusal.empty() && registry_of(given) != registry_of(image)) choice.mirrored_image = given;
  }
  co_return choice;
}

Task<Admissions> Admitter::admit(Cluster cluster) {
  const Identity& identity = cluster.identity;
  const json::value name_space =
      co_await session_.get(kube::path("v1", "", "namespaces", identity.name_space));
  std::map<std::string, Admission> by_revision;
  Admissions admissions;
  for (const Member& member : cluster.members) {
    const JsonView set = member.stateful_set;
    const json::value model = set.exists() ? set["spec"]["template"].copy() : member.pod;
    const bool opted_in = inject::opted_in(model, JsonView(name_space).label(kInjectKey).text());
    Admission& admission = admissions[member.name];
    if (set.exists() && needs_dry_run(member, opted_in, goal_)) {
      const std::string revision = set.name().append(" ").append(member.next_revision());
      if (!by_revision.contains(revision))
        by_revision[revision] =
            co_await dry_run(identity.name_space, hush::cluster::successor_of(set, member.name));
      admission = by_revision.at(revision);
    }
    admission.opted_in = opted_in;
    if (admission.pod.is_null() || has_agent(admission.pod) == goal_.removes()) continue;

    const std::vector<Step> steps =
        steps_for(cluster, member, admission.pod, goal_, std::chrono::system_clock::now());
    if (steps.empty()) continue;
    const Step& step = steps.front();
    if (!step.patroni_down && JsonView(member.pod)["spec"]["nodeName"].exists()) {
      const std::string key = set.qualified_name() + ' ' + step.image;
      if (!trials_.contains(key)) trials_[key] = co_await choose_trial(identity, member, admission.pod);
      admission.trial = trials_.at(key);
    }
    // A budget that selects the leader by its role no longer covers it after the switchover.
    if (step.action == Action::replace && (&member != cluster.leader() || cluster.members.size() == 1))
      admission.eviction_refusal = co_await try_eviction(member.pod);
  }
  co_return admissions;
}

}  // namespace hush::rollout
