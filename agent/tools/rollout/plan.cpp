#include "tools/rollout/plan.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/names.hpp"
#include "tools/rollout/cost.hpp"
#include "tools/rollout/injection.hpp"
#include "tools/rollout/repair.hpp"
#include "tools/rollout/replication.hpp"

namespace hush::rollout {
namespace {

using status::WallTime;

JsonView template_of(const Member& member) {
  return JsonView(member.stateful_set)["spec"]["template"];
}

bool is_stuck(const Member& member, std::string_view container) {
  return !why_stuck(our_container_status(member.pod, container)).empty();
}

// Why the pod would not come back as it should, or "".
std::string why_not_back(const Member& member, const Admission& admission, const Goal& goal) {
  const JsonView admitted = admission.pod;
  if (member.stateful_set.is_null()) return "no StatefulSet would make " + member.name + " again";
  if (!admission.refusal.empty())
    return fmt::format("a new {} would be refused: {}", member.name, admission.refusal);
  if (const std::string_view image = unexpected_image(admission, goal); !image.empty())
    return fmt::format("the webhook injects {}, not {}", image, goal.image);
  if (!goal.removes() && has_agent(admitted) && !admitted.annotation(kStampAnnotation).exists())
    return "its agent would come from an older release than this command; upgrade the chart, or run `inject` "
           "again";
  if (const std::string& mirrored = admission.trial.mirrored_image; !mirrored.empty()) {
    return fmt::format(
        "a new {} would miss the mirror, and get {} where other pods get {}; set the chart's image.registry",
        member.name, our_container(admitted, kSidecar)["image"].text(), mirrored);
  }
  if (has_agent(admitted) != goal.removes()) return "";
  if (goal.removes()) {
    return has_agent(template_of(member))
               ? "the agent is in its StatefulSet's template; take it out there"
               : "it is still opted in, so the agent would come back; remove patroni-hush/inject first";
  }
  if (const JsonView skipped = admitted.annotation(kSkippedAnnotation); skipped.exists())
    return fmt::format("the webhook would not inject {} ({})", member.name, skipped.text());
  return "the webhook does not answer; `patroni-hush doctor` says why";
}

// Also true of a member whose kubelet's version is not known, if another's has ignored an upgrade.
bool keeps_old_image(const Cluster& cluster, const Member& member, const Limits& limits, WallTime now) {
  const auto ignores = [&](const Member& other) { return ignores_upgrade(other, limits, now); };
  return !member.restarts_sidecars.value_or(std::ranges::none_of(cluster.members, ignores));
}

// Why nothing short of a new pod will do, or "".
std::string why_replace(const Cluster& cluster, const Member& member, JsonView wanted, const Goal& goal,
                        WallTime now) {
  const JsonView pod = member.pod;
  if (goal.removes()) return has_agent(pod) ? "it has the agent" : "";
  if (!has_agent(pod)) return "it has no agent";
  if (!pod.annotation(kStampAnnotation).exists()) return "an older release injected it";
  if (pod.annotation(kStampAnnotation).text() != wanted.annotation(kStampAnnotation).text())
    return "the agent's settings have changed";
  // No other reason that an agent reports is cured by a new pod.
  if (member.report && member.report->reason == "bypassed" && !member.report->stale(now))
    return "Patroni bypasses the agent";
  if (ignores_upgrade(member, goal.limits, now))
    return "its kubelet has not restarted a sidecar for a new image";

  // A container that cannot start gets its new image at the next attempt, from any kubelet.
  const auto needs_restart = [&](std::string_view container) {
    const JsonView image = our_container(wanted, container)["image"];
    return image.exists() && our_container(pod, container).exists() && !is_stuck(member, container) &&
           image.text() != our_container(pod, container)["image"].text();
  };
  // With nothing to hold the port while the agent restarts, Patroni would bypass it for good.
  if (needs_restart(kSidecar) && !our_container(pod, kSpare).exists())
    return "a new image, and it has no spare";
  if ((needs_restart(kSidecar) || needs_restart(kSpare)) &&
      keeps_old_image(cluster, member, goal.limits, now))
    return "a new image, and its kubelet would not restart a sidecar for it";
  return "";
}

// Synchronous standbys go late, so that Patroni has a finished member to put in their place.
std::vector<const Member*> in_order(const Cluster& cluster) {
  std::vector<const Member*> members;
  members.reserve(cluster.members.size());
  for (const Member& member : cluster.members) members.push_back(&member);
  std::ranges::sort(members, {}, [&](const Member* member) {
    return std::tuple(member == cluster.leader(), is_synchronous_standby(cluster, *member), member);
  });
  return members;
}

void add_member(const Cluster& cluster, const Member& member, const Admission& admission, const Goal& goal,
                WallTime now, Plan& plan) {
  plan.obstacle = why_not_back(member, admission, goal);
  if (!plan.obstacle.empty()) return;
  for (Step& step : steps_for(cluster, member, admission.pod, goal, now)) {
    if (step.action == Action::replace) {
      plan.obstacle = why_not_replace(cluster, admission, goal, now, step);
      if (&member == cluster.leader() && cluster.members.size() > 1 && !step.patroni_down)
        plan.steps.push_back(switchover_before(step));
    }
    if (!admission.trial.refusal.empty() && !step.repair)
      step.note.append(step.note.empty() ? "" : "; ")
          .append("its node is not tried first: " + admission.trial.refusal);
    plan.steps.push_back(step);
  }
}

}  // namespace

bool needs_dry_run(const Member& member, bool opted_in, const Goal& goal) {
  return goal.removes() ? has_agent(member.pod) : opted_in || has_agent(template_of(member));
}

std::string_view unexpected_image(const Admission& admission, const Goal& goal) {
  const std::string_view image = requested_image(admission.pod);
  const bool expected =
      image == goal.image || our_container(admission.pod, kSidecar)["image"].text() == goal.image;
  return goal.removes() || goal.image.empty() || expected ? "" : image;
}

std::vector<Step> steps_for(const Cluster& cluster, const Member& member, JsonView wanted, const Goal& goal,
                            WallTime now) {
  if (member.pod.is_null()) return {};
  Step step{
      .member = member.name, .uid = member.uid(), .reason = why_replace(cluster, member, wanted, goal, now)};
  if (!step.reason.empty()) {
    if (member.is_outdated()) {
      step.reason += member.is_below_partition() ? "; the partition gives it an earlier template"
                                                 : "; it also gets its StatefulSet's newer template";
    }
    step.image = our_container(wanted, kSidecar)["image"].str();
    step.patroni_down = (goal.removes() || !why_broken(member.pod).empty()) &&
                        (is_patroni_down(cluster, member) || (cluster.abandoned && goal.allow_downtime));
    return {step};
  }
  // The spare goes first, so that the agent outlasts a bad image.
  std::vector<Step> steps;
  step.action = Action::upgrade;
  for (const std::string& container : our_containers(member.pod)) {
    step.container = container;
    step.image = our_container(wanted, container)["image"].str();
    step.repair = is_stuck(member, container);
    if (!step.image.empty() && step.image != our_container(member.pod, container)["image"].text())
      steps.push_back(step);
  }
  return steps;
}

Plan make_plan(const Cluster& cluster, const Admissions& admissions, const Goal& goal, WallTime now) {
  Plan plan{.opted_in = goal.removes()};
  for (const Member* member : in_order(cluster)) {
    const Admission& admission = admissions.at(member->name);
    if (!needs_dry_run(*member, admission.opted_in, goal)) continue;
    plan.opted_in = true;
    add_member(cluster, *member, admission, goal, now, plan);
    if (!plan.obstacle.empty()) return {.obstacle = plan.obstacle};
  }
  if (!plan.opted_in) return plan;

  std::vector<Trouble> troubles = find_troubles(cluster, goal.limits, now);
  if (plan.steps.empty()) {
    const auto lasting = std::ranges::find(troubles, false, &Trouble::passing);
    // An earlier run may have been interrupted after its last step. A removal passes by clusters that never
    // had the agent, and cannot tell the two apart.
    if (!troubles.empty() && lasting == troubles.end() && !goal.removes())
      plan.waits_for = troubles.front().text;
    if (const auto ours = std::ranges::find(troubles, true, &Trouble::ours); ours != troubles.end())
      plan.obstacle = "it is not healthy: " + ours->text;
    return plan;
  }
  if (std::string person = why_hands_off(cluster); !person.empty()) return {.obstacle = std::move(person)};
  // Somebody else's rollout is stuck for as long as a container of ours cannot start.
  if (put_repair_first(cluster, goal, now, plan.steps)) return plan;
  const auto is_mended = [&](const Trouble& trouble) {
    return trouble.ours && std::ranges::any_of(plan.steps, [&](const Step& step) {
             return step.action == Action::replace && step.member == trouble.member;
           });
  };
  if (std::string other = why_rolled_by_others(cluster);
      !other.empty() && std::ranges::none_of(troubles, is_mended))
    return {.obstacle = std::move(other)};
  std::erase_if(troubles, [&](const Trouble& trouble) {
    if (is_mended(trouble)) plan.waits_for = trouble.text;
    return is_mended(trouble);
  });
  for (const Trouble& trouble : troubles) {
    if (trouble.passing) continue;
    const bool could_force = cluster.abandoned && goal.removes();
    return {.obstacle = "it is not healthy: " + trouble.text +
                        (could_force ? "; --allow-downtime replaces all of its pods at once" : "")};
  }
  if (!troubles.empty()) plan.waits_for = troubles.front().text;
  return plan;
}

bool is_agreed(const Step& step, const std::vector<Step>& agreed) {
  // Whoever leads by then has to step down before it is replaced.
  const Action action = step.action == Action::switch_over ? Action::replace : step.action;
  return std::ranges::any_of(agreed, [&](const Step& other) {
    return other.action == action && other.uid == step.uid && other.container == step.container &&
           other.image == step.image;
  });
}

void hold_to(const std::vector<Step>& agreed, Cluster& cluster) {
  if (std::ranges::none_of(agreed, &Step::patroni_down)) cluster.abandoned = false;
  for (Member& member : cluster.members) {
    const bool goes = std::ranges::any_of(
        agreed, [&](const Step& step) { return step.action == Action::replace && step.uid == member.uid(); });
    if (member.report && member.report->reason == "bypassed" && !goes) member.report->reason.clear();
    if (goes) member.restarts_sidecars = false;
  }
}

std::string describe(const Step& step) {
  if (step.action == Action::upgrade)
    return fmt::format("upgrade {} in {} to {}", step.container, step.member, step.image);
  if (step.action == Action::switch_over) return "switch over from " + step.member;
  return fmt::format("replace {} ({})", step.member, step.reason);
}

}  // namespace hush::rollout
