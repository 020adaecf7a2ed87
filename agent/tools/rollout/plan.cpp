#include "tools/rollout/plan.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/names.hpp"
#include "tools/rollout/repair.hpp"
#include "tools/rollout/replication.hpp"
#include "tools/rollout/steps.hpp"
#include "tools/terminal/human.hpp"

namespace hush::rollout {
namespace {

using Found = std::optional<Obstacle>;

template <class... Parts>
Found because(Obstacle::Kind kind, fmt::format_string<Parts...> text, Parts&&... parts) {
  return Obstacle{kind, fmt::format(text, std::forward<Parts>(parts)...)};
}

Found why_not_back(const Member& member, const Admission& admission, const Goal& goal) {
  using enum Obstacle::Kind;
  if (admission.refusal) return admission.refusal;
  const JsonView next = admission.manifests.next;
  const std::string image = image_of(next, kSidecar);
  if (goal.removes()) {
    if (image.empty()) return std::nullopt;
    if (!image_of(JsonView(admission.manifests.stateful_set)["spec"]["template"], kSidecar).empty())
      return because(would_not_return, "the agent is in its StatefulSet's template; take it out there");
    return because(would_not_return,
                   "it is still opted in, so the agent would come back; remove patroni-hush/inject first");
  }
  if (const JsonView skipped = next.annotation(kSkippedAnnotation); image.empty() && skipped.exists())
    return because(would_not_return, "the webhook would not inject {} ({})", member.name, skipped.text());
  // A preview needs no chart.
  if (image.empty() && !admission.opted_in && !member.has_agent()) return std::nullopt;
  if (image.empty())
    return because(would_not_return, "the webhook does not answer; `patroni-hush doctor` says why");
  if (!goal.image.empty() && goal.image != image && goal.image != requested_image(next))
    return because(other_image, "the webhook injects {}, not {}", requested_image(next), goal.image);
  if (!next.annotation(kSettingsAnnotation).exists()) {
    return because(would_not_return,
                   "its agent would come from an older release than this command; upgrade "
                   "the chart, or run `inject` again");
  }
  if (admission.trial.mirrored_image.empty()) return std::nullopt;
  return because(would_not_return,
                 "a new {} would miss the mirror, and get {} where other pods get {}; set the chart's "
                 "image.registry",
                 member.name, image, admission.trial.mirrored_image);
}

// Whether the member could be cloned again.
bool has_other_copy(const Cluster& cluster, const Member& member) {
  const Member* leader = cluster.leader();
  if (cluster.members.size() == 1 || cluster.abandoned) return false;
  // A member that runs is replaced only once the cluster is healthy and another member leads it.
  return !is_patroni_down(cluster, member) || (leader != nullptr && !is_patroni_down(cluster, *leader));
}

Found why_data_at_risk(const Cluster& cluster, const Member& member, Step& step) {
  using enum Obstacle::Kind;
  using Fate = Storage::Fate;
  const auto& [fate, why] = cluster.about(member).storage;
  // Patroni writes its status before it makes any data. Without its objects, it may be using another store.
  const bool has_no_data =
      step.patroni_down && !member.noted && (cluster.lock || member.pod->patroni.restarts == 0);
  if (fate == Fate::kept || has_no_data) return std::nullopt;
  const std::string_view would = fate == Fate::unknown ? "might" : "would";
  if (!has_other_copy(cluster, member)) {
    return because(data_at_risk, "{} {} lose its data, and there is no other member to clone it from: {}",
                   member.name, would, why);
  }
  if (is_delayed(cluster, member) || is_replay_paused(cluster, member))
    return because(data_at_risk, "{} {} lose its delayed copy of the data: {}", member.name, would, why);
  if (fate == Fate::partly_lost)
    return because(data_at_risk, "{} would lose a part of its data, and not start again: {}", member.name,
                   why);
  step.notes.push_back(fmt::format("it {} be cloned again: {}", fate == Fate::lost ? "will" : "may", why));
  return std::nullopt;
}

// For a member that runs.
Found why_indispensable(const Cluster& cluster, const Member& member, const Admission& admission,
                        const Goal& goal) {
  using enum Obstacle::Kind;
  if (!cluster.lock) {
    return because(
        hands_off,
        "Patroni may be running in {}, but it has no Endpoints or ConfigMap; replace the pods by hand",
        member.name);
  }
  if (cluster.members.size() == 1) {
    if (!goal.allow_downtime)
      return because(downtime, "it has one member, so it would be down; --allow-downtime accepts that");
    if (admission.trial.refusal.empty() || goal.removes()) return std::nullopt;
    return because(would_not_return,
                   "it has one member, and no trial pod could show that its node runs the image: {}",
                   admission.trial.refusal);
  }
  const auto succeeds = [&](const Member& other) { return may_lead(cluster, other); };
  if (&member == cluster.leader() && std::ranges::none_of(cluster.members, succeeds)) {
    return because(no_candidate,
                   "no replica may become the leader; each is delayed, or barred by nofailover, "
                   "failover_priority, nostream or nosync");
  }
  const auto setting = what_holds_commits(cluster, member);
  if (!setting || goal.allow_downtime) return std::nullopt;
  return because(downtime, "{} would hold commits while {} is away; --allow-downtime accepts that", *setting,
                 member.name);
}

void note_side_effects(const Cluster& cluster, const Member& member, std::vector<std::string>& notes) {
  const auto& answer = cluster.about(member).server.answer;
  if (answer && !answer->pending_restart.empty()) {
    notes.push_back("it applies a pending restart, for " + terminal::listing(answer->pending_restart, 6));
  } else if (member.status().pending_restart) {
    notes.emplace_back("it applies a pending restart");
  }
  if (member.status().scheduled_restart || (member.noted && member.noted->scheduled_restart))
    notes.emplace_back("it drops a scheduled restart");
  if (is_delayed(cluster, member)) notes.emplace_back("it receives no WAL until its delay is over");
  if (member.set->outdated) {
    notes.emplace_back(member.set->below_partition ? "the partition gives it an earlier template"
                                                   : "it also gets its StatefulSet's newer template");
  }
}

Found why_not_replace(const Cluster& cluster, const Member& member, const Admission& admission,
                      const Goal& goal, Step& step) {
  if (!member.set)
    return because(Obstacle::Kind::would_not_return, "no StatefulSet would make {} again", member.name);
  note_side_effects(cluster, member, step.notes);
  Found found = why_data_at_risk(cluster, member, step);
  if (!found && !step.patroni_down) found = why_indispensable(cluster, member, admission, goal);
  return found ? found : admission.replacement_refusal;
}

// Synchronous standbys go late, so that Patroni has a finished member to put in their place. A delayed
// replica goes after the switchover, so that it has all of the old leader's WAL.
std::vector<const Member*> in_order(const Cluster& cluster) {
  std::vector<const Member*> members;
  members.reserve(cluster.members.size());
  for (const Member& member : cluster.members) members.push_back(&member);
  std::ranges::sort(members, {}, [&](const Member* member) {
    return std::tuple(is_delayed(cluster, *member), member == cluster.leader(),
                      cluster.is_synchronous_standby(*member), member);
  });
  return members;
}

Found add_steps(const Cluster& cluster, const Member& member, const Admission& admission, const Goal& goal,
                Plan& plan) {
  // The webhook does not matter for a pod that is left for later as a whole.
  const bool untouched = goal.in_place_only && (goal.removes() || !member.has_agent());
  Found found = untouched ? std::nullopt : why_not_back(member, admission, goal);
  if (found) return found;
  for (Step& step : steps_for(cluster, member, admission, goal)) {
    if (step.action == Action::settings || (step.action == Action::replace && goal.in_place_only)) {
      (step.action == Action::settings ? plan.settings : plan.later).push_back(step);
      continue;
    }
    if (step.action == Action::replace) {
      found = why_not_replace(cluster, member, admission, goal, step);
      if (&member == cluster.leader() && cluster.members.size() > 1 && !step.patroni_down)
        plan.steps.push_back(switchover_before(step));
    }
    if (!admission.trial.refusal.empty() && !step.repair && !step.patroni_down)
      step.notes.push_back("its node is not tried first: " + admission.trial.refusal);
    plan.steps.push_back(step);
  }
  plan.shares_quota = plan.shares_quota || admission.under_quota;
  return found;
}

// Percona's operator overwrites the PostgresCluster's spec.paused with its own resource's spec.unmanaged.
Found why_rolled_by_others(const Cluster& cluster) {
  constexpr std::array kPause{"", "; if that is stuck, set spec.paused in the PostgresCluster",
                              "; if that is stuck, set spec.unmanaged in the PerconaPGCluster"};
  for (const Member& member : cluster.members) {
    if (const auto who = who_replaces(cluster, member)) {
      return because(Obstacle::Kind::hands_off, "{} is rolling it, and has yet to replace {}{}", *who,
                     member.name, kPause.at(static_cast<std::size_t>(cluster.active_operator)));
    }
  }
  return std::nullopt;
}

// It may also put a repair first, or find something to wait for.
Found why_not_now(const Cluster& cluster, const Goal& goal, Plan& plan) {
  using enum Obstacle::Kind;
  Limits limits = goal.limits;
  limits.in_place = goal.in_place_only || (!plan.steps.empty() && !replaces_a_pod(plan.steps));
  std::vector<Trouble> troubles = find_troubles(cluster, limits);
  if (plan.steps.empty()) {
    // An earlier run may have been interrupted after its last step. A removal passes by clusters that never
    // had the agent, and cannot tell the two apart.
    if (!troubles.empty() && std::ranges::all_of(troubles, &Trouble::passing) && !goal.removes() &&
        !goal.in_place_only && plan.settings.empty())
      plan.waits_for = troubles.front().text;
    const auto ours = std::ranges::find(troubles, true, &Trouble::ours);
    return ours == troubles.end() ? std::nullopt : because(unhealthy, "it is not healthy: {}", ours->text);
  }
  if (cluster.config.paused) return because(hands_off, "Patroni is paused");
  if (cluster.switchover.scheduled) return because(hands_off, "a switchover is scheduled");
  // Somebody else's rollout is stuck for as long as a container of ours cannot start.
  if (put_repair_first(cluster, limits, plan.steps)) return std::nullopt;
  const auto is_mended = [&](const Trouble& trouble) {
    return trouble.ours && std::ranges::any_of(plan.steps, [&](const Step& step) {
             return step.action == Action::replace && step.member == trouble.member;
           });
  };
  if (Found other = why_rolled_by_others(cluster); other && std::ranges::none_of(troubles, is_mended))
    return other;
  for (const Trouble& trouble : troubles) {
    if (trouble.passing || is_mended(trouble)) continue;
    const bool could_force = cluster.abandoned && goal.removes();
    return because(unhealthy, "it is not healthy: {}{}", trouble.text,
                   could_force ? "; --allow-downtime replaces all of its pods at once" : "");
  }
  if (!troubles.empty()) plan.waits_for = troubles.front().text;
  return std::nullopt;
}

Found why_too_costly(const Cluster& cluster, const Goal& goal, Plan& plan) {
  std::vector<const Member*> replaced;
  for (const Step& step : plan.steps) {
    if (step.action == Action::replace) replaced.push_back(cluster.find(step.member));
  }
  std::set<std::string_view> names;
  for (Cost& cost : find_costs(cluster, replaced)) {
    // A member that is restarting is asked again before the first step.
    if (cost.kind == CostKind::unasked_database && !plan.waits_for.empty()) continue;
    cost.accepted = goal.accepted.contains(cost.kind);
    if (!cost.accepted) names.insert(name_of(cost.kind));
    plan.costs.push_back(std::move(cost));
  }
  if (names.empty()) return std::nullopt;
  const bool only_unasked = names == std::set{name_of(CostKind::unasked_database)};
  return because(only_unasked ? Obstacle::Kind::unasked : Obstacle::Kind::cost,
                 "to accept that, add `--accept {}`", fmt::join(names, ","));
}

}  // namespace

Plan make_plan(const Cluster& cluster, const Admissions& admissions, const Goal& goal) {
  Plan plan{.opted_in = goal.removes()};
  bool concerned = goal.removes();
  for (const Member* member : in_order(cluster)) {
    const Admission& admission = admissions.at(member->name);
    plan.opted_in = plan.opted_in || admission.opted_in;
    if (!admission.concerned) continue;
    concerned = true;
    Found found = add_steps(cluster, *member, admission, goal, plan);
    if (!plan.obstacle) plan.obstacle = std::move(found);
  }
  if (!concerned) return plan;
  if (!plan.obstacle) plan.obstacle = why_not_now(cluster, goal, plan);
  // The costs are listed beside any other obstacle, so that one run shows all that is in the way.
  Found costly = why_too_costly(cluster, goal, plan);
  if (plan.obstacle) plan.steps.clear();
  if (!plan.obstacle) plan.obstacle = std::move(costly);
  return plan;
}

std::string why_skipped(const Plan& plan) {
  std::string text;
  for (const Cost& cost : plan.costs) {
    if (!cost.accepted && plan.obstacle->kind >= Obstacle::Kind::cost) text += cost.text + "; ";
  }
  return text + plan.obstacle->text;
}

bool replaces_a_pod(const std::vector<Step>& steps) {
  return std::ranges::count(steps, Action::replace, &Step::action) > 0;
}

}  // namespace hush::rollout
