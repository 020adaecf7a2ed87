#include "tools/rollout/slots.hpp"

#include <algorithm>

namespace hush::rollout {
namespace {

using database::Answer;
using database::Slot;

bool all_run(const Cluster& cluster, const snapshot::Version& version) {
  return std::ranges::all_of(
      cluster.members, [&](const Member& each) { return !each.noted || each.noted->version >= version; });
}

// Whether Patroni or PostgreSQL makes a copy of the leader's slot on this standby, and advances it.
bool is_copied(const Cluster& cluster, const Slot& slot, const std::optional<Answer>& standby) {
  // A former primary's own slot of that name is never overwritten.
  const Slot* copy = standby ? standby->slot(slot.name) : nullptr;
  if (slot.failover) return !standby || (standby->syncs_slots && (copy == nullptr || copy->synced));
  if (owner_of(cluster, slot) != nullptr) return retains_member_slots(cluster);
  return cluster.config.use_slots && std::ranges::count(cluster.config.permanent_slots, slot.name) > 0 &&
         (slot.is_logical() ? !cluster.config.standby_cluster : all_run(cluster, {3, 2, 0}));
}

// Whether the consumer would miss something. A physical one needs only the WAL file to be there.
bool is_ahead(const Slot& copy, const Slot& original, const Answer& leader) {
  const std::int64_t unit = original.is_logical() ? 1 : leader.wal_segment_size;
  return original.position && copy.position && *copy.position / unit > *original.position / unit;
}

// Decoding needs old rows of the catalog, which the leader keeps only for the sake of one of its own slots.
bool has_its_catalog(const Slot& copy, const Answer& leader) {
  return copy.catalog_xmin && std::ranges::any_of(leader.slots, [&](const Slot& each) {
           // Transaction IDs wrap around.
           return each.catalog_xmin &&
                  static_cast<std::int32_t>(*copy.catalog_xmin - *each.catalog_xmin) >= 0;
         });
}

bool is_usable(const Slot& copy, const Slot& original, const Answer& leader) {
  return copy.plugin == original.plugin && copy.database == original.database && !copy.invalid &&
         !copy.temporary && (copy.position || !original.position) && !is_ahead(copy, original, leader) &&
         (!copy.is_logical() || copy.synced || has_its_catalog(copy, leader));
}

}  // namespace

SlotFates slots_after_switchover(const Cluster& cluster, const Member& candidate, Bytes max_lag) {
  const std::optional<Answer>& leader = cluster.about(*cluster.leader()).server.answer;
  const std::optional<Answer>& standby = cluster.about(candidate).server.answer;
  SlotFates fates;
  if (!leader) return fates;
  for (const Slot& slot : leader->slots) {
    const Member* owner = owner_of(cluster, slot);
    const bool copied = is_copied(cluster, slot, standby);
    if (slot.temporary || slot.invalid || (owner != nullptr && !(copied && owner->delayed == true))) continue;
    const Slot* copy = standby ? standby->slot(slot.name) : nullptr;
    if (copy != nullptr && is_usable(*copy, slot, *leader)) {
      const auto behind = slot.position.value_or(0) - copy->position.value_or(0);
      if (copied && std::cmp_greater(behind, max_lag.count)) fates.catching_up.push_back(slot);
      continue;
    }
    // A copy never moves back, so only the consumer can catch up with one that is ahead.
    const bool hopeless = copy != nullptr && is_ahead(*copy, slot, *leader) && !slot.active;
    (copied && !hopeless ? fates.catching_up : fates.lost).push_back(slot);
  }
  return fates;
}

std::vector<Slot> slots_lost_with_data(const Cluster& cluster, const Member& member) {
  const std::optional<Answer>& answer = cluster.about(member).server.answer;
  std::vector<Slot> lost;
  if (!answer || &member == cluster.leader()) return lost;
  std::ranges::copy_if(answer->slots, std::back_inserter(lost), [&](const Slot& slot) {
    return !slot.temporary && !slot.invalid && owner_of(cluster, slot) == nullptr &&
           !is_copied(cluster, slot, answer);
  });
  return lost;
}

const Member* owner_of(const Cluster& cluster, const Slot& slot) {
  constexpr std::size_t kLongestName = 63;
  if (!cluster.config.use_slots || slot.is_logical()) return nullptr;
  const auto found = std::ranges::find(cluster.members, slot.name, [](const Member& member) {
    std::string name = member.name.substr(0, kLongestName);
    std::ranges::replace_if(name, [](char c) { return c == '-' || c == '.'; }, '_');
    return name;
  });
  return found == cluster.members.end() ? nullptr : &*found;
}

bool retains_member_slots(const Cluster& cluster) {
  return cluster.config.use_slots && cluster.config.member_slots_ttl > 0s && all_run(cluster, {4, 0, 0});
}

}  // namespace hush::rollout
