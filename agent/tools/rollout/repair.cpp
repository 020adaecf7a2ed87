#include "tools/rollout/repair.hpp"

#include <algorithm>
#include <functional>

#include "tools/rollout/injection.hpp"

namespace hush::rollout {
namespace {

using status::WallTime;

// Both parts keep their order.
void put_first(std::vector<Step>& steps, const std::function<bool(const Step&)>& is_first) {
  std::vector<Step> others;
  std::ranges::remove_copy_if(steps, std::back_inserter(others), is_first);
  std::erase_if(steps, std::not_fn(is_first));
  steps.insert(steps.end(), others.begin(), others.end());
}

bool is_leaving(const Member& member) {
  return JsonView(member.pod)["metadata"]["deletionTimestamp"].exists();
}

// The members to be replaced in which a container of ours cannot start, by their numbers.
std::vector<const Member*> broken_members(const Cluster& cluster, const std::vector<Step>& steps) {
  std::vector<const Member*> broken;
  for (const Step& step : steps) {
    const Member* member = cluster.find(step.member);
    if (step.action == Action::replace && !is_leaving(*member) && !why_broken(member->pod).empty())
      broken.push_back(member);
  }
  std::ranges::sort(broken, {}, &Member::ordinal);
  return broken;
}

bool move_to_front(const Member& member, std::vector<Step>& steps) {
  put_first(steps, [&](const Step& step) { return step.member == member.name; });
  steps.front().repair = true;
  return true;
}

// Pods in which Patroni does not run go in quick succession, and Patroni then elects a leader as after any
// cold start. The last leader goes first, since it may have commits that no other member has.
bool put_down_members_first(const Cluster& cluster, std::vector<Step>& steps) {
  const auto is_due = [&](const Step& step) {
    return step.patroni_down && !is_leaving(*cluster.find(step.member));
  };
  const JsonView holder = JsonView(cluster.lock).annotation("leader");
  const std::string_view last_leader =
      (holder.exists() ? holder : JsonView(cluster.sync).annotation("leader")).text();
  put_first(steps, [&](const Step& step) { return is_due(step) && step.member == last_leader; });
  put_first(steps, is_due);
  steps.front().repair = is_due(steps.front());
  return steps.front().repair;
}

// A Service that selects pods sends no new client to a leader whose pod is not ready.
bool put_switchover_first(const Cluster& cluster, const std::vector<const Member*>& broken, const Goal& goal,
                          WallTime now, std::vector<Step>& steps) {
  const Member& leader = *cluster.leader();
  const Member* candidate = choose_candidate(cluster, goal.limits, now);
  if (candidate == nullptr || std::ranges::find(broken, &leader) == broken.end()) return false;
  // A candidate that is not ready either is no gain, unless the StatefulSet would not make it again.
  if (!why_broken(candidate->pod).empty() && (broken.front() != &leader || !leader.comes_before(*candidate)))
    return false;

  // If the new leader has to be replaced as well, that takes a second switchover.
  put_first(steps, [&](const Step& step) { return step.member != candidate->name; });
  if (steps.back().member == candidate->name && steps.back().action == Action::replace)
    steps.insert(steps.end() - 1, switchover_before(steps.back()));
  return move_to_front(leader, steps);
}

bool may_replace_now(const Cluster& cluster, const Member& member, const Goal& goal, WallTime now) {
  if (&member == cluster.leader()) return cluster.members.size() == 1;
  // A replica that is of no use costs nothing, but it is not disturbed while it restarts or rewinds.
  if (const auto own = database_trouble(cluster, member, goal.limits, now))
    return !own->passing || member.latest()["state"].text() == "running";
  return std::ranges::all_of(cluster.members, [&](const Member& other) {
    if (other.comes_before(member) && !why_broken(other.pod).empty()) return false;
    return cluster.is_held_back(other) || !database_trouble(cluster, other, goal.limits, now);
  });
}

}  // namespace

Step switchover_before(const Step& replacement) {
  return {.action = Action::switch_over,
          .member = replacement.member,
          .uid = replacement.uid,
          .image = replacement.image,
          .note =
              "a switchover loses the logical replication slots that are not listed under `slots` in "
              "Patroni's configuration"};
}

bool put_repair_first(const Cluster& cluster, const Goal& goal, WallTime now, std::vector<Step>& steps) {
  // A new image for a container that cannot start stops nothing that runs.
  if (const auto upgrade = std::ranges::find(steps, true, &Step::repair); upgrade != steps.end()) {
    std::rotate(steps.begin(), upgrade, upgrade + 1);
    return true;
  }
  if (put_down_members_first(cluster, steps)) return true;

  const Member* leader = cluster.leader();
  if (leader == nullptr || cluster.abandoned || is_switching_over(cluster) ||
      database_trouble(cluster, *leader, goal.limits, now)) {
    return false;
  }
  const std::vector<const Member*> broken = broken_members(cluster, steps);
  if (put_switchover_first(cluster, broken, goal, now, steps)) return true;
  const auto next = std::ranges::find_if(
      broken, [&](const Member* member) { return may_replace_now(cluster, *member, goal, now); });
  return next != broken.end() && move_to_front(**next, steps);
}

}  // namespace hush::rollout
