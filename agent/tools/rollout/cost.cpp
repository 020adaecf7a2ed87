#include "tools/rollout/cost.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "tools/rollout/replication.hpp"
#include "tools/rollout/storage.hpp"

namespace hush::rollout {
namespace {

using status::WallTime;

// Whether the member could be cloned again.
bool has_other_copy(const Cluster& cluster, const Member& member) {
  const Member* leader = cluster.leader();
  if (cluster.members.size() == 1 || cluster.abandoned) return false;
  // A member that runs is replaced only once the cluster is healthy and another member leads it.
  return !is_patroni_down(cluster, member) || (leader != nullptr && !is_patroni_down(cluster, *leader));
}

// Patroni writes its status before it makes any data. Without its objects, it may be using another store.
bool has_no_data(const Cluster& cluster, const Member& member) {
  const JsonView status =
      JsonView(member.pod)["status"]["containerStatuses"].find("name", member.local.container);
  return member.status.is_null() &&
         (!cluster.identity.store.empty() || status["restartCount"].integer().value_or(0) == 0);
}

std::string why_data_at_risk(const Cluster& cluster, const Member& member, WallTime now, Step& step) {
  using Fate = Storage::Fate;
  const Storage storage = storage_of(cluster, member);
  const bool delayed = is_delayed(cluster, member, now);
  if (storage.fate == Fate::kept && delayed)
    step.note = "it replays late, and receives no WAL until its delay is over";
  if (storage.fate == Fate::kept || (step.patroni_down && has_no_data(cluster, member))) return "";

  const std::string_view would = storage.fate == Fate::unknown ? "might" : "would";
  const std::string cause = storage.why + (storage.advice.empty() ? "" : "; " + storage.advice);
  if (!has_other_copy(cluster, member)) {
    return fmt::format("{} {} lose its data, and there is no other member to clone it from: {}", member.name,
                       would, cause);
  }
  if (delayed) return fmt::format("{} {} lose its delayed copy of the data: {}", member.name, would, cause);
  if (storage.fate == Fate::partly_lost)
    return fmt::format("{} would lose a part of its data, and not start again: {}", member.name, cause);
  step.note =
      fmt::format("it {} be cloned again: {}", storage.fate == Fate::lost ? "will" : "may", storage.why);
  return "";
}

// What replacing a member that runs would cost beyond a switchover, or "".
std::string why_too_costly(const Cluster& cluster, const Member& member, const Admission& admission,
                           const Goal& goal, WallTime now) {
  if (cluster.identity.store.empty())
    return fmt::format(
        "Patroni may be running in {}, but it has no Endpoints or ConfigMap; replace the pods by hand",
        member.name);
  if (cluster.members.size() == 1) {
    if (!goal.allow_downtime) return "it has one member, so it would be down; --allow-downtime accepts that";
    if (admission.trial.refusal.empty() || goal.removes()) return "";
    return "it has one member, and no trial pod could show that its node runs the image: " +
           admission.trial.refusal;
  }
  const auto succeeds = [&](const Member& other) {
    return &other != &member && may_lead(cluster, other, now);
  };
  if (&member == cluster.leader() && std::ranges::none_of(cluster.members, succeeds))
    return "no replica may become the leader; each is delayed, or barred by nofailover, failover_priority, "
           "nostream or nosync";
  const std::string_view setting = what_holds_commits(cluster, member, now);
  if (setting.empty() || goal.allow_downtime) return "";
  return fmt::format("{} would hold commits while {} is away; --allow-downtime accepts that", setting,
                     member.name);
}

}  // namespace

std::string why_not_replace(const Cluster& cluster, const Admission& admission, const Goal& goal,
                            WallTime now, Step& step) {
  const Member& member = *cluster.find(step.member);
  std::string obstacle = why_data_at_risk(cluster, member, now, step);
  if (obstacle.empty() && !step.patroni_down)
    obstacle = why_too_costly(cluster, member, admission, goal, now);
  if (obstacle.empty() && !admission.eviction_refusal.empty())
    obstacle = fmt::format("{} cannot be evicted: {}", member.name, admission.eviction_refusal);
  return obstacle;
}

}  // namespace hush::rollout
