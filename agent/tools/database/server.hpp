#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/cluster/session.hpp"

// What the PostgreSQL server in a pod says of itself.
namespace hush::database {

// A row of pg_replication_slots.
struct Slot {
  std::string name;
  std::string database;  // empty for a physical slot, as is the plugin
  std::string plugin;
  bool active = false;
  bool temporary = false;
  bool invalid = false;
  bool failover = false;  // PostgreSQL 17 can copy it to standbys
  bool synced = false;    // it is such a copy
  // Where its consumer goes on: confirmed_flush_lsn, or for a physical slot restart_lsn.
  std::optional<std::int64_t> position;
  std::optional<std::int64_t> catalog_xmin;

  bool is_logical() const { return !plugin.empty(); }
};

// A row of pg_stat_replication, or a session that takes a backup. A server that is stopping shows only the
// process, user and address.
struct Client {
  std::int64_t pid = 0;
  std::string user;
  std::string address;
  std::string name;
  std::string state;
  std::string sync_state;
  bool logical = false;
};

// The result of the query.
struct Answer {
  bool in_recovery = false;
  bool replay_paused = false;
  bool delays_replay = false;
  bool limits_slot_wal = false;  // max_slot_wal_keep_size
  bool syncs_slots = false;      // sync_replication_slots
  std::int64_t wal_segment_size = 16 << 20;
  std::string synchronous_standby_names;
  std::vector<std::string> pending_restart;  // the settings that wait for one
  std::vector<Slot> slots;

  const Slot* slot(std::string_view name) const;
};

struct Server {
  // `absent` means that no process of PostgreSQL runs in the container, nor one that rewinds or clones it.
  enum class State : std::uint8_t { unknown, absent, starting, ready, stopping };
  State state = State::unknown;
  // With links resolved. While no server runs, they are all that were found near the top of a volume.
  std::vector<std::string> data_directories;
  std::vector<std::string> other_directories;  // of the WAL and the tablespaces
  std::vector<Client> clients;
  std::optional<Answer> answer;
  std::string why_no_answer = "it was not asked";
};

inline constexpr Duration kDeadline = 10s;

// Runs one fixed, read-only script in the container, through pods/exec. It ends within kDeadline of
// connecting. What cannot be learned is left unknown.
Task<Server> inspect(cluster::Session& session, std::string name_space, std::string pod,
                     std::string container);

// From what that script has printed.
Server read_server(std::string_view output, std::string_view errors);

}  // namespace hush::database
