#include "tools/rollout/repair.hpp"

#include <algorithm>
#include <functional>

#include "tools/rollout/replication.hpp"
#include "tools/rollout/steps.hpp"

namespace hush::rollout {
namespace {

// Both parts keep their order.
void put_first(std::vector<Step>& steps, const std::function<bool(const Step&)>& is_first) {
  std::vector<Step> others;
  std::ranges::remove_copy_if(steps, std::back_inserter(others), is_first);
  std::erase_if(steps, std::not_fn(is_first));
  steps.insert(steps.end(), others.begin(), others.end());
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
    return step.patroni_down && !cluster.find(step.member)->pod->terminating;
  };
  const std::string& last_leader =
      cluster.lock && !cluster.lock->holder.empty() ? cluster.lock->holder : cluster.sync.leader;
  put_first(steps, [&](const Step& step) { return is_due(step) && step.member == last_leader; });
  put_first(steps, is_due);
  steps.front().repair = is_due(steps.front());
  return steps.front().repair;
}

// A Service that selects pods sends no new client to a leader whose pod is not Ready.
bool put_switchover_first(const Cluster& cluster, const std::vector<const Member*>& broken,
                          const Limits& limits, std::vector<Step>& steps) {
  const Member& leader = *cluster.leader();
  const Member* candidate = choose_candidate(cluster, limits);
  if (candidate == nullptr || std::ranges::count(broken, &leader) == 0) return false;
  // A candidate that is not Ready either is no gain, unless the StatefulSet would not make it again.
  if (is_broken(*candidate, limits) && (broken.front() != &leader || !comes_before(leader, *candidate)))
    return false;

  // If the new leader has to be replaced as well, that takes a second switchover.
  put_first(steps, [&](const Step& step) { return step.member != candidate->name; });
  if (steps.back().member == candidate->name && steps.back().action == Action::replace)
    steps.insert(steps.end() - 1, switchover_before(steps.back()));
  return move_to_front(leader, steps);
}

bool may_replace_now(const Cluster& cluster, const Member& member, const Limits& limits) {
  if (&member == cluster.leader()) return cluster.members.size() == 1;
  // A replica that is of no use costs nothing, but it is not disturbed while it restarts or rewinds.
  if (const auto own = database_trouble(cluster, member, limits))
    return !own->passing || member.status().state == "running";
  return std::ranges::all_of(cluster.members, [&](const Member& other) {
    if (comes_before(other, member) && is_broken(other, limits)) return false;
    return cluster.is_held_back(other) || !database_trouble(cluster, other, limits);
  });
}

}  // namespace

bool put_repair_first(const Cluster& cluster, const Limits& limits, std::vector<Step>& steps) {
  // A new image for a container that cannot start stops nothing that runs.
  if (const auto upgrade = std::ranges::find(steps, true, &Step::repair); upgrade != steps.end()) {
    std::rotate(steps.begin(), upgrade, upgrade + 1);
    return true;
  }
  if (put_down_members_first(cluster, steps)) return true;

  const Member* leader = cluster.leader();
  if (leader == nullptr || cluster.abandoned || cluster.switchover.is_requested() ||
      database_trouble(cluster, *leader, limits))
    return false;
  std::vector<const Member*> broken;
  for (const Step& step : steps) {
    const Member* member = cluster.find(step.member);
    if (step.action == Action::replace && !member->pod->terminating && is_broken(*member, limits))
      broken.push_back(member);
  }
  std::ranges::sort(broken, {}, [](const Member* member) { return member->set->ordinal; });
  if (put_switchover_first(cluster, broken, limits, steps)) return true;
  const auto next = std::ranges::find_if(
      broken, [&](const Member* member) { return may_replace_now(cluster, *member, limits); });
  return next != broken.end() && move_to_front(**next, steps);
}

}  // namespace hush::rollout
