#include "tools/rollout/admitter.hpp"

#include <fmt/core.h>

#include "base/names.hpp"
#include "injector/inject/container.hpp"
#include "injector/inject/inject.hpp"
#include "tools/rollout/manifests.hpp"
#include "tools/rollout/observer.hpp"
#include "tools/rollout/quota.hpp"
#include "tools/rollout/steps.hpp"
#include "tools/snapshot/next_pod.hpp"

namespace hush::rollout {
namespace {

using snapshot::DryRun;

// The way past a quota misses a mirror that renames images after our webhook. Returns false if the name
// cannot be known.
bool keep_mirrored_image(Manifests& manifests) {
  const auto repository = [](const std::string& image) { return image.substr(0, image.find_last_of(":@")); };
  const std::string present = image_of(manifests.pod, kSidecar);
  const std::string next = image_of(manifests.next, kSidecar);
  if (present.empty() || next.empty() || repository(present) == repository(next)) return true;
  for (json::value& container : ensure_list(manifests.next.at("spec"), "initContainers")) {
    if (inject::is_ours(container)) set(container, "image", json::string(present));
  }
  return requested_image(manifests.pod) == next;
}

Task<std::optional<Obstacle>> try_eviction(cluster::Session& session, const Pod& pod) {
  // With `dryRun` last, the session would take a budget's 429 for overload, and keep asking.
  const std::string path =
      kube::path("v1", pod.name_space, "pods", pod.name) + "/eviction?dryRun=All&fieldManager=patroni-hush";
  try {
    co_await session.post(path, eviction_of(pod.name, pod.uid));
  } catch (const Failure& failure) {
    if (!failure.refused()) throw;
    std::string why = failure.what();
    // The API server gives this refusal no status or reason of its own.
    const bool overlap = why.find("more than one PodDisruptionBudget") != std::string::npos;
    if (overlap) {
      why = "more than one PodDisruptionBudget covers it, and Kubernetes evicts no such pod; `kubectl -n " +
            pod.name_space + " get pdb` lists them";
    }
    if (overlap || failure.refused(403))
      co_return Obstacle{Obstacle::Kind::not_evictable, pod.name + " cannot be evicted: " + why};
  }
  co_return std::nullopt;
}

Task<TrialChoice> choose_trial(cluster::Session& session, const Identity& identity,
                               const Manifests& manifests) {
  const std::string image = image_of(manifests.next, kSidecar);
  const auto registry_of = [](std::string_view name) { return name.substr(0, name.find('/') + 1); };
  TrialChoice choice;
  for (TrialStyle style : trial_styles(manifests.next)) {
    DryRun trial = co_await snapshot::dry_run(session, trial_pod(identity, manifests, style, true));
    std::string given = image_of(trial.pod, kTrialContainer);
    // A mirror may put its prefix before a name that has it already.
    const std::string prefix = given.ends_with(image) ? given.substr(0, given.size() - image.size()) : "";
    if (!prefix.empty() && image.starts_with(prefix)) {
      style.image = image.substr(prefix.size());
      trial = co_await snapshot::dry_run(session, trial_pod(identity, manifests, style, true));
      given = image_of(trial.pod, kTrialContainer);
    }
    if (!trial.refusal && given == image) co_return TrialChoice{.style = style};
    choice.refusal = trial.refusal ? trial.refusal->cause : "a trial pod gets the image " + given;
    if (!trial.refusal && registry_of(given) != registry_of(image)) choice.mirrored_image = given;
    if (trial.is_over_quota()) break;
  }
  co_return choice;
}

// `refusal` is what a quota has said of one more pod, or "".
Task<> check_quotas(cluster::Session& session, const Cluster& cluster,
                    const std::vector<Admission*>& replaced, std::string refusal) {
  std::vector<Manifests> pods;
  pods.reserve(replaced.size());
  for (const Admission* admission : replaced) pods.push_back(admission->manifests);
  const json::value list =
      co_await get_if_allowed(session, kube::path("v1", cluster.identity.name_space, "resourcequotas"));
  const auto quotas = JsonView(list)["items"].items();
  Admission& first = *replaced.front();
  first.under_quota = !quotas.empty();
  std::optional<Obstacle> obstacle = why_no_room(json::array(quotas.begin(), quotas.end()), pods, refusal);
  if (list.is_null() && !refusal.empty())
    obstacle = {Obstacle::Kind::no_room,
                "you may not list resourcequotas, to see whether it fits: " + refusal};
  if (obstacle) first.replacement_refusal = obstacle;
}

// Finds out which members the goal is about.
Task<Admissions> read_manifests(const snapshot::Reader& reader, const Cluster& cluster, const Goal& goal) {
  const json::value name_space =
      co_await reader.session().get(kube::path("v1", "", "namespaces", cluster.identity.name_space));
  const std::string_view label = JsonView(name_space).label(kInjectKey).text();
  Admissions admissions;
  for (const Member& member : cluster.members) {
    Admission& admission = admissions[member.name];
    admission.manifests = co_await manifests_of(reader, cluster, member);
    const json::value& next = admission.manifests.next;
    admission.opted_in =
        inject::opted_in(next, label) || JsonView(next).annotation(kInjectedAnnotation).exists();
    admission.concerned = goal.removes() ? member.has_agent() : admission.opted_in;
  }
  const auto is_in = [](const auto& each) { return each.second.opted_in; };
  if (!goal.previews || goal.removes() || label == "false" || std::ranges::any_of(admissions, is_in))
    co_return admissions;
  for (auto& [name, admission] : admissions) {
    admission.concerned = !inject::opted_out(admission.manifests.next);
    admission.manifests.next = snapshot::with_opt_in(admission.manifests.next);
  }
  co_return admissions;
}

}  // namespace

Task<Admissions> admit(const snapshot::Reader& reader, Cluster cluster, Goal goal) {
  cluster::Session& session = reader.session();
  Admissions admissions = co_await read_manifests(reader, cluster, goal);
  std::map<std::string, DryRun> runs;  // by template
  std::vector<Admission*> replaced;
  std::string quota_refusal;
  for (const Member& member : cluster.members) {
    Admission& admission = admissions.at(member.name);
    if (!admission.concerned || (goal.in_place_only && (goal.removes() || !member.has_agent()))) continue;
    Manifests& manifests = admission.manifests;
    const std::string key = member.set ? member.set->name + ' ' + member.set->next_revision : member.name;
    if (!runs.contains(key))
      runs.emplace(key, co_await snapshot::dry_run_past_quota(session, manifests.next));
    const DryRun& run = runs.at(key);
    manifests.next = run.pod;
    if (run.is_over_quota()) quota_refusal = run.refusal->cause;
    if (run.refusal && !(run.is_over_quota() && keep_mirrored_image(manifests))) {
      admission.refusal = {Obstacle::Kind::would_not_return,
                           fmt::format("a new {} would be refused: {}", member.name, run.refusal->cause)};
    }
    if (admission.refusal || image_of(manifests.next, kSidecar).empty() != goal.removes()) continue;

    const std::vector<Step> steps = steps_for(cluster, member, admission, goal);
    const bool replaces = !goal.in_place_only && replaces_a_pod(steps);
    if ((replaces || std::ranges::count(steps, Action::upgrade, &Step::action) > 0) &&
        !member.pod->node.empty())
      admission.trial = co_await choose_trial(session, cluster.identity, manifests);
    if (run.is_over_quota()) admission.trial.mirrored_image.clear();
    if (replaces) replaced.push_back(&admission);
    // A budget that selects the leader by its role no longer covers it after the switchover.
    if (replaces && (&member != cluster.leader() || cluster.members.size() == 1))
      admission.replacement_refusal = co_await try_eviction(session, *member.pod);
    // A pod that was only submitted lacks the defaults of a LimitRange.
    if (replaces && goal.removes() && run.is_over_quota() && member.set && !member.set->outdated)
      manifests.next = snapshot::without_agent(manifests.pod);
  }
  if (!replaced.empty()) co_await check_quotas(session, cluster, replaced, quota_refusal);
  co_return admissions;
}

}  // namespace hush::rollout
