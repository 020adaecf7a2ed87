#include "tools/rollout/replication.hpp"

#include <algorithm>
#include <tuple>

#include "base/text.hpp"
#include "tools/rollout/slots.hpp"

namespace hush::rollout {
namespace {

// How many synchronous standbys Patroni could find for `leader` without `away`, which may be null. A delayed
// replica receives nothing for a while after a restart or a switchover.
std::int64_t count_standbys(const Cluster& cluster, const Member& leader, const Member* away) {
  return std::ranges::count_if(cluster.members, [&](const Member& other) {
    const snapshot::Tags& tags = other.status().tags;
    const Member* upstream = cluster.find(tags.replicate_from);
    const bool cascades = upstream != nullptr && upstream != &leader && upstream != away;
    return &other != &leader && &other != away && !tags.nosync && !tags.nostream && !cascades &&
           !is_delayed(cluster, other) && !cluster.is_held_back(other);
  });
}

// For a synchronous_standby_names that the user has set, and Patroni does not adjust.
bool lacks_named_standby(const Cluster& cluster, const Member& leader, const Member& away) {
  const database::Server& server = cluster.about(leader).server;
  const std::string_view names = trim(server.answer ? server.answer->synchronous_standby_names
                                                    : cluster.config.synchronous_standby_names);
  if (!server.answer && !leader.answer) return !names.empty();
  std::int64_t listed = 0;
  std::int64_t required = 0;
  bool counts = &away == &leader;
  for (const database::Client& client : server.clients) {
    const std::string& state = client.sync_state;
    if (state != "sync" && state != "quorum" && state != "potential") continue;
    ++listed;
    if (state != "potential") ++required;
    counts = counts || client.name == away.name;
  }
  if (names.starts_with("ANY") || names.starts_with("any"))
    required = parse_integer<std::int64_t>(trim(names.substr(3, names.find('(') - 3))).value_or(required);
  return counts && listed > 0 && listed - 1 < required;
}

}  // namespace

bool is_delayed(const Cluster& cluster, const Member& member) {
  return member.delayed == true && (&member != cluster.leader() || cluster.config.standby_cluster);
}

bool is_replay_paused(const Cluster& cluster, const Member& member) {
  const auto& answer = cluster.about(member).server.answer;
  return member.status().replay_paused || (answer && answer->replay_paused);
}

bool may_lead(const Cluster& cluster, const Member& member) {
  const snapshot::Tags& tags = member.status().tags;
  // One that gets its WAL from the archive alone would lose the leader's last commits.
  return &member != cluster.leader() && !tags.nofailover && !tags.nostream && !is_delayed(cluster, member) &&
         !(cluster.config.synchronous && tags.nosync);
}

const Member* choose_candidate(const Cluster& cluster, const Limits& limits) {
  if (cluster.leader() == nullptr) return nullptr;
  const auto rank = [&](const Member& member) {
    const SlotFates slots = slots_after_switchover(cluster, member, limits.max_lag);
    return std::tuple(slots.lost.size(), stuck_container(member) != nullptr,
                      -member.status().tags.failover_priority,
                      cluster.upstream_of(member) != cluster.leader(), slots.catching_up.size(),
                      cluster.lag(member)->replay);
  };
  const Member* best = nullptr;
  for (const Member& member : cluster.members) {
    if (!may_lead(cluster, member) || is_replay_paused(cluster, member) || !cluster.lag(member) ||
        database_trouble(cluster, member, limits) ||
        (cluster.config.synchronous && !cluster.is_synchronous_standby(member)))
      continue;
    if (best == nullptr || rank(member) < rank(*best)) best = &member;
  }
  return best;
}

bool lacks_standbys(const Cluster& cluster, const Member& away, std::int64_t wanted) {
  const Member* leader = cluster.leader();
  if (!cluster.config.synchronous || leader == nullptr) return false;
  // Patroni makes do with the standbys that there are, unless it is strict.
  const std::int64_t present = count_standbys(cluster, *leader, nullptr);
  const std::int64_t needed =
      std::min(wanted, cluster.config.strict ? std::max<std::int64_t>(present, 1) : present);
  // The leader is replaced after a switchover, which may go to any candidate.
  return std::ranges::any_of(cluster.members, [&](const Member& next) {
    const bool leads_then = leader == &away ? may_lead(cluster, next) : &next == leader;
    return leads_then && count_standbys(cluster, next, &away) < needed;
  });
}

std::optional<std::string_view> what_holds_commits(const Cluster& cluster, const Member& away) {
  if (cluster.config.strict && lacks_standbys(cluster, away, 1)) return "synchronous_mode_strict";
  const Member* leader = cluster.leader();
  if (!cluster.config.synchronous && leader != nullptr && lacks_named_standby(cluster, *leader, away))
    return "synchronous_standby_names";
  return std::nullopt;
}

std::vector<database::Client> outside_clients(const Cluster& cluster, const Member& member) {
  const std::vector<database::Client>& all = cluster.about(member).server.clients;
  std::vector<database::Client> found;
  // A standby cluster may have the same names, and a service mesh hides the addresses.
  std::ranges::copy_if(all, std::back_inserter(found), [&](const database::Client& client) {
    return client.logical || client.state == "backup" ||
           std::ranges::none_of(cluster.members, [&](const Member& other) {
             const bool there = other.pod && other.pod->ip == client.address;
             if (client.name != other.name) return there && client.state.empty();
             return &other != &member &&
                    (there || std::ranges::count(all, client.name, &database::Client::name) == 1);
           });
  });
  return found;
}

std::string describe(const database::Client& client) {
  const std::string name = client.name.empty() ? client.user : client.name;
  return name + (client.address.empty() ? " in the pod" : " at " + client.address);
}

}  // namespace hush::rollout
