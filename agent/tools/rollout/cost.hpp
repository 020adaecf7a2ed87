#pragma once

#include <array>

#include "tools/rollout/cluster.hpp"
#include "tools/snapshot/reader.hpp"

// What a rollout would destroy for good. The user accepts each kind by its name.
namespace hush::rollout {

enum class CostKind : std::uint8_t {
  lost_slot,
  replication_client,
  backup,
  paused_replay,
  delayed_replica,
  unprotected_commits,
  unasked_database,
};

// In the order of the enumerators.
inline constexpr auto kCostNames =
    std::to_array<std::string_view>({"lost-slot", "replication-client", "backup", "paused-replay",
                                     "delayed-replica", "unprotected-commits", "unasked-database"});

inline std::string_view name_of(CostKind kind) {
  return kCostNames.at(static_cast<std::size_t>(kind));
}

struct Cost {
  CostKind kind;
  std::string text;  // a clause that names the slot, client or member
  bool accepted = false;

  bool operator==(const Cost&) const = default;
};

// Of replacing these members' pods, with a switchover if the leader is among them.
std::vector<Cost> find_costs(const Cluster& cluster, const std::vector<const Member*>& replaced);

// Of losing one of the leader's slots to a switchover.
Cost cost_of_losing(const Cluster& cluster, const database::Slot& slot, const Member& candidate);

// Of giving the agent to the members that lack it. It asks their databases; ask Patroni first.
Task<std::vector<Cost>> costs_of_adding(snapshot::Reader& reader, snapshot::Cluster cluster);

}  // namespace hush::rollout
