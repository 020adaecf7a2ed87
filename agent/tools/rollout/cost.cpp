#include "tools/rollout/cost.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "tools/rollout/observer.hpp"
#include "tools/rollout/replication.hpp"
#include "tools/rollout/slots.hpp"

namespace hush::rollout {
namespace {

// Patroni leaves this version's failover slots alone.
constexpr std::int64_t kPostgres17 = 170000;

void add_clients(const Cluster& cluster, const Member& member, std::vector<Cost>& costs) {
  for (const database::Client& client : outside_clients(cluster, member)) {
    // pg_basebackup has a second connection, for the WAL.
    if (client.state == "backup" || client.name == "pg_basebackup") {
      costs.push_back({CostKind::backup,
                       fmt::format("the backup of {} by {} would be killed", member.name, describe(client))});
      continue;
    }
    const bool may_hold = client.logical && &member == cluster.leader();
    costs.push_back(
        {CostKind::replication_client,
         fmt::format("the replication client {} would be cut off from {}{}", describe(client), member.name,
                     may_hold ? ", and no member takes writes until it has confirmed all that it "
                                "was sent"
                              : "")});
  }
}

// By the candidate that would lose the fewest.
void add_leaders_slots(const Cluster& cluster, std::vector<Cost>& costs) {
  const Member* best = nullptr;
  std::vector<database::Slot> lost;
  for (const Member& member : cluster.members) {
    if (!may_lead(cluster, member)) continue;
    SlotFates fates = slots_after_switchover(cluster, member, Bytes());
    if (best != nullptr && fates.lost.size() >= lost.size()) continue;
    best = &member;
    lost = std::move(fates.lost);
  }
  for (const database::Slot& slot : lost) costs.push_back(cost_of_losing(cluster, slot, *best));
}

// Once it or its upstream restarts, a delayed replica receives nothing until it has replayed what it has.
// Only a slot keeps its WAL for that long.
std::optional<std::string_view> why_wal_is_not_kept(const Cluster& cluster, const Member& delayed,
                                                    bool replaced) {
  if (delayed.status().tags.nostream) return std::nullopt;
  if (&delayed == cluster.leader()) return "it comes from another cluster";
  if (!cluster.config.use_slots) return "use_slots is off";
  if (!retains_member_slots(cluster) && (replaced || cluster.streams(delayed) != true))
    return "its slot is retained only from Patroni 4, with member_slots_ttl";
  const bool limited = std::ranges::any_of(cluster.members, [&](const Member& other) {
    const auto& answer = cluster.about(other).server.answer;
    return &other != &delayed && answer && answer->limits_slot_wal;
  });
  return limited ? std::optional("max_slot_wal_keep_size limits its slot") : std::nullopt;
}

// Patroni's REST API shows clients and paused replay. With use_slots, Patroni drops each idle slot that its
// configuration does not name.
std::optional<std::string_view> what_patroni_hides(const Cluster& cluster, const Member& member) {
  if (!member.answer) return "its slots, its clients and its replay";
  const snapshot::Config& config = cluster.config;
  if (&member == cluster.leader()) {
    const bool has_none = config.use_slots && config.permanent_slots.empty() && !config.ignores_slots &&
                          member.answer->server_version < kPostgres17;
    return has_none || cluster.members.size() == 1 ? std::nullopt : std::optional("its slots");
  }
  const bool keeps_up = cluster.lock && member.answer->replayed >= cluster.lock->position;
  return keeps_up || retains_member_slots(cluster) ? std::nullopt : std::optional("a delay of its replay");
}

void add_member(const Cluster& cluster, const Member& member, std::vector<Cost>& costs) {
  const Details& details = cluster.about(member);
  add_clients(cluster, member, costs);
  if (&member == cluster.leader()) add_leaders_slots(cluster, costs);
  if (details.storage.fate != Storage::Fate::kept) {
    for (const database::Slot& slot : slots_lost_with_data(cluster, member)) {
      costs.push_back({CostKind::lost_slot,
                       fmt::format("the slot {} would be lost with the data of {}", slot.name, member.name)});
    }
  }
  if (is_replay_paused(cluster, member)) {
    costs.push_back({CostKind::paused_replay,
                     fmt::format("replay is paused on {}, and a new pod would resume it", member.name)});
  }
  // Strict mode holds the commits instead, which is downtime.
  const bool has_none = lacks_standbys(cluster, member, 1);
  if (has_none ? !cluster.config.strict
               : lacks_standbys(cluster, member, cluster.config.synchronous_node_count)) {
    costs.push_back(
        {CostKind::unprotected_commits,
         fmt::format("commits would have {} while {} is away",
                     has_none ? "no synchronous standby" : "too few synchronous standbys", member.name)});
  }
  if (const auto hidden = what_patroni_hides(cluster, member); hidden && !details.server.answer) {
    costs.push_back({CostKind::unasked_database,
                     fmt::format("the database in {} could not be asked ({}), and Patroni does not show {}",
                                 member.name, details.server.why_no_answer, *hidden)});
  }
}

}  // namespace

std::vector<Cost> find_costs(const Cluster& cluster, const std::vector<const Member*>& replaced) {
  const auto goes = [&](const Member* member) { return std::ranges::count(replaced, member) > 0; };
  std::vector<Cost> all;
  for (const Member& member : cluster.members) {
    if (is_patroni_down(cluster, member) ||
        cluster.about(member).server.state == database::Server::State::absent)
      continue;
    if (goes(&member)) add_member(cluster, member, all);
    if (!is_delayed(cluster, member) || !(goes(&member) || goes(cluster.upstream_of(member)))) continue;
    if (const auto why = why_wal_is_not_kept(cluster, member, goes(&member))) {
      all.push_back(
          {CostKind::delayed_replica,
           fmt::format("the delayed replica {} would receive no WAL until its delay is over, and may "
                       "find it gone by then, because {}",
                       member.name, *why)});
    }
  }
  std::vector<Cost> costs;
  for (Cost& cost : all) {
    if (std::ranges::count(costs, cost) == 0) costs.push_back(std::move(cost));
  }
  return costs;
}

Cost cost_of_losing(const Cluster& cluster, const database::Slot& slot, const Member& candidate) {
  if (const Member* owner = owner_of(cluster, slot)) {
    return {CostKind::delayed_replica,
            fmt::format("{} does not keep the WAL that the delayed replica {} needs", candidate.name,
                        owner->name)};
  }
  std::string advice = "Patroni copies the slots that are listed under `slots`";
  if (slot.failover || std::ranges::count(cluster.config.permanent_slots, slot.name) > 0)
    advice = "its log may say why";
  if (!cluster.config.use_slots) {
    advice = "while use_slots is off Patroni copies none, and the slot holds WAL on " +
             cluster.leader()->name + " until you drop it";
  }
  return {CostKind::lost_slot,
          fmt::format("the slot {} would be lost, because {} has no usable copy of it ({})", slot.name,
                      candidate.name, advice)};
}

Task<std::vector<Cost>> costs_of_adding(snapshot::Reader& reader, snapshot::Cluster cluster) {
  Cluster asked{std::move(cluster)};
  std::vector<const Member*> replaced;
  for (const Member& member : asked.members) {
    if (member.pod && !member.has_agent()) replaced.push_back(&member);
  }
  Observer observer(reader);
  if (!replaced.empty()) co_await observer.ask_database(asked, true);
  co_return find_costs(asked, replaced);
}

}  // namespace hush::rollout
