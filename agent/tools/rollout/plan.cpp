#include "tools/rollout/plan.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/names.hpp"
#include "tools/rollout/injection.hpp"
#include "tools/terminal/human.hpp"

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
  if (has_agent(admitted) != goal.remove) return "";
  if (goal.remove) {
    return has_agent(template_of(member))
               ? "the agent is in its StatefulSet's template; take it out there"
               : "it is still opted in, so the agent would come back; remove patroni-hush/inject first";
  }
  if (const JsonView skipped = admitted.annotation(kSkippedAnnotation); skipped.exists())
    return fmt::format("the webhook would not inject {} ({})", member.name, skipped.text());
  return "the webhook does not answer; `patroni-hush doctor` says why";
}

// Why nothing short of a new pod will do, or "".
std::string why_replace(const Member& member, JsonView wanted, const Goal& goal, WallTime now) {
  if (goal.remove) return has_agent(member.pod) ? "it has the agent" : "";
  if (!has_agent(member.pod)) return "it has no agent";
  if (const auto changes = differences(member.pod, wanted); !changes.empty())
    return "a change to " + terminal::listing(changes);
  if (member.report && member.report->reason == "bypassed" && !member.report->stale(now))
    return "Patroni bypasses the agent";
  const bool same_image =
      our_container(member.pod, kSidecar)["image"].text() == our_container(wanted, kSidecar)["image"].text();
  // With nothing to hold the port while the agent restarts, Patroni would bypass it for good.
  return same_image || our_container(member.pod, kSpare).exists() ? "" : "a new image, and it has no spare";
}

// A replacement, or an upgrade for each container. The spare goes first: the agent outlasts a bad image.
std::vector<Step> steps_for(const Member& member, JsonView wanted, const Goal& goal, WallTime now) {
  if (member.pod.is_null()) return {};
  Step step{.member = member.name, .uid = member.uid(), .reason = why_replace(member, wanted, goal, now)};
  if (!step.reason.empty()) {
    if (member.is_outdated()) step.reason += "; it also gets its StatefulSet's newer template";
    step.image = our_container(wanted, kSidecar)["image"].str();
    return {step};
  }
  std::vector<Step> steps;
  step.action = Action::upgrade;
  for (const std::string& container : our_containers(member.pod)) {
    step.container = container;
    step.image = our_container(wanted, container)["image"].str();
    step.repair = is_stuck(member, container);
    if (step.image != our_container(member.pod, container)["image"].text()) steps.push_back(step);
  }
  return steps;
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

bool keeps_its_data(const Member& member) {
  return std::ranges::any_of(JsonView(member.pod)["spec"]["volumes"].items(), [](JsonView volume) {
    return volume["persistentVolumeClaim"].exists() || volume["hostPath"].exists();
  });
}

// What replacing this member would cost beyond a switchover, or "".
std::string why_too_costly(const Cluster& cluster, const Member& member, const Goal& goal) {
  if (cluster.members.size() == 1) {
    if (!keeps_its_data(member)) return "its only member has no persistent volume, and would lose its data";
    return goal.allow_downtime ? "" : "it has one member, so it would be down; --allow-downtime accepts that";
  }
  const auto succeeds = [&](const Member& other) { return &other != &member && may_lead(cluster, other); };
  if (&member == cluster.leader() && std::ranges::none_of(cluster.members, succeeds))
    return "no replica may become the leader; see their tags nofailover, failover_priority and nosync";
  if (is_needed_for_commits(cluster, member) && !goal.allow_downtime) {
    return fmt::format(
        "synchronous_mode_strict would hold commits while {} is away; --allow-downtime accepts that",
        member.name);
  }
  return "";
}

void add_member(const Cluster& cluster, const Member& member, const Admission& admission, const Goal& goal,
                WallTime now, Plan& plan) {
  if (std::string obstacle = why_not_back(member, admission, goal); !obstacle.empty()) {
    plan.obstacle = std::move(obstacle);
    return;
  }
  for (const Step& step : steps_for(member, admission.pod, goal, now)) {
    if (step.action == Action::replace) {
      plan.obstacle = why_too_costly(cluster, member, goal);
      if (&member == cluster.leader() && cluster.members.size() > 1) {
        plan.steps.push_back(step);
        plan.steps.back().action = Action::switch_over;
      }
    }
    plan.steps.push_back(step);
  }
}

// Puts first what mends a container of ours that cannot start. A new image for it stops nothing that runs.
// A replacement does, so there the replica must be the only member in trouble.
bool put_repair_first(const Cluster& cluster, const std::vector<Trouble>& troubles,
                      std::vector<Step>& steps) {
  const auto repair = std::ranges::find_if(steps, [&](const Step& step) {
    return step.repair ||
           (step.action == Action::replace && troubles.size() == 1 && troubles.front().ours &&
            troubles.front().member == step.member && cluster.find(step.member) != cluster.leader());
  });
  if (repair == steps.end()) return false;
  repair->repair = true;
  std::rotate(steps.begin(), repair, repair + 1);
  return true;
}

}  // namespace

bool needs_dry_run(const Member& member, bool opted_in, const Goal& goal) {
  return goal.remove ? has_agent(member.pod) : opted_in || has_agent(template_of(member));
}

std::string_view unexpected_image(const Admission& admission, const Goal& goal) {
  const std::string_view image = our_container(admission.pod, kSidecar)["image"].text();
  return goal.remove || goal.image.empty() || image == goal.image ? "" : image;
}

Plan make_plan(const Cluster& cluster, const Admissions& admissions, const Goal& goal, WallTime now) {
  Plan plan{.opted_in = goal.remove};
  for (const Member* member : in_order(cluster)) {
    const Admission& admission = admissions.at(member->name);
    if (!needs_dry_run(*member, admission.opted_in, goal)) continue;
    plan.opted_in = true;
    add_member(cluster, *member, admission, goal, now, plan);
    if (!plan.obstacle.empty()) return {.obstacle = plan.obstacle};
  }
  if (!plan.opted_in) return plan;

  const std::vector<Trouble> troubles = find_troubles(cluster, goal.limits, now);
  const auto lasting = std::ranges::find(troubles, false, &Trouble::passing);
  if (plan.steps.empty()) {
    // An earlier run may have been interrupted after its last step. A removal passes by clusters that never
    // had the agent, and cannot tell the two apart.
    if (!troubles.empty() && lasting == troubles.end() && !goal.remove)
      plan.waits_for = troubles.front().text;
    if (lasting != troubles.end() && lasting->ours) plan.obstacle = "it is not healthy: " + lasting->text;
    return plan;
  }
  if (std::string other = why_hands_off(cluster); !other.empty()) return {.obstacle = std::move(other)};
  if (troubles.empty() || put_repair_first(cluster, troubles, plan.steps)) return plan;
  if (lasting != troubles.end()) return {.obstacle = "it is not healthy: " + lasting->text};
  plan.waits_for = troubles.front().text;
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

void overlook_new_bypasses(Cluster& cluster, const std::vector<Step>& agreed) {
  for (Member& member : cluster.members) {
    const bool goes = std::ranges::any_of(
        agreed, [&](const Step& step) { return step.action == Action::replace && step.uid == member.uid(); });
    if (member.report && !goes) member.report->reason.clear();
  }
}

std::string describe(const Step& step) {
  if (step.action == Action::upgrade)
    return fmt::format("upgrade {} in {} to {}", step.container, step.member, step.image);
  if (step.action == Action::switch_over) return "switch over from " + step.member;
  return fmt::format("replace {} ({})", step.member, step.reason);
}

}  // namespace hush::rollout
