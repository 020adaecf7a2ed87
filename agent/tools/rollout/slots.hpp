#pragma once

#include "tools/rollout/cluster.hpp"

// What becomes of replication slots. PostgreSQL does not replicate them, but Patroni can keep copies on the
// standbys, and so can PostgreSQL 17.
namespace hush::rollout {

struct SlotFates {
  std::vector<database::Slot> lost;
  // Their copies cannot be used yet, but something keeps them up.
  std::vector<database::Slot> catching_up;
};

// Of the leader's slots, by the candidate's own copies. Among the members' own, only a delayed one's counts.
SlotFates slots_after_switchover(const Cluster& cluster, const Member& candidate, Bytes max_lag);

// A standby's slots that nothing would make again if it were cloned.
std::vector<database::Slot> slots_lost_with_data(const Cluster& cluster, const Member& member);

// The member for which Patroni keeps this slot, or null.
const Member* owner_of(const Cluster& cluster, const database::Slot& slot);

// Whether a member's slot outlasts its pod, and is on the standbys too. That came with Patroni 4.
bool retains_member_slots(const Cluster& cluster);

}  // namespace hush::rollout
