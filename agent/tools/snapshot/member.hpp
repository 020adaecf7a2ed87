#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"

// One member of a Patroni cluster, as Kubernetes, its Patroni and its agent describe it.
namespace hush::snapshot {

using WallTime = std::chrono::system_clock::time_point;
using Labels = std::map<std::string, std::string, std::less<>>;
using Version = std::array<int, 3>;

// The label's or annotation's value, or "".
std::string_view value_of(const Labels& labels, std::string_view key);

// Known, or unknown for a stated reason. The reason is for people, and is no evidence of anything.
template <class T>
struct Fact : std::optional<T> {
  using std::optional<T>::optional;
  std::string why_unknown = "it was not read";
};

template <class T>
Fact<T> not_known(std::string why) {
  Fact<T> fact;
  fact.why_unknown = std::move(why);
  return fact;
}

struct Container {
  struct Exit {
    std::int64_t code = 0;
    std::string reason;
    Duration ran_for{};
  };

  std::string name;
  std::string image;
  std::string id;
  bool is_init = false;  // an ordinary init container, which holds the others back until it ends
  bool ready = false;
  std::optional<WallTime> running_since;
  std::string fault;   // the kubelet's reason; empty if it runs or has yet to start
  bool stuck = false;  // the fault has recurred, or cannot pass by itself
  std::int64_t restarts = 0;
  std::optional<Exit> last_exit;
  bool has_new_image = false;  // since its previous run began
};

struct Pod {
  std::string name_space;
  std::string name;
  std::string uid;
  WallTime created;
  std::string node;
  std::string ip;
  std::string service_account;
  std::string stateful_set;  // that controls it, or ""
  Labels labels;
  Labels annotations;
  bool ready = false;
  bool ready_but_for_us = false;  // it is Ready, or only our containers keep it from that
  bool terminating = false;
  std::string unschedulable;       // the scheduler's reason, or ""
  std::vector<std::string> ports;  // the names and numbers that its containers declare

  std::string preset;  // the injector's, or "" if none matches and `patroni` is a guess
  Container patroni;
  std::optional<Container> agent;
  std::optional<Container> spare;
  bool reports_to_config_map = false;

  std::string qualified_name() const { return name_space + "/" + name; }
  // Our containers, in the order in which they start.
  std::vector<const Container*> ours() const;
};

// The StatefulSet that would make a member's next pod, and the member's place in it.
struct StatefulSet {
  std::string name;
  std::string uid;
  std::int64_t ordinal = 0;
  bool ordered = false;    // it makes no pod while one with a lower ordinal is not Ready
  bool on_delete = false;  // it replaces no pod by itself
  bool below_partition = false;
  std::string next_revision;
  bool outdated = false;  // the member's next pod comes from another template than its present one
};

// As Patroni reads them, with the priorities that stand in for nofailover and nosync.
struct Tags {
  bool nofailover = false;
  bool nosync = false;
  bool nostream = false;
  std::int64_t failover_priority = 1;
  std::string replicate_from;
};

// A row of pg_stat_replication.
struct WalSender {
  std::string client;  // its application_name
  std::string address;
  std::string state;       // "streaming", "backup", ...
  std::string sync_state;  // "async", "potential", "sync" or "quorum"
};

// What Patroni says of its member, in the pod's annotation or on its REST API.
struct PatroniStatus {
  std::string role;  // "primary", also where Patroni says "master"
  std::string state;
  std::string replication_state;
  std::optional<std::int64_t> timeline;
  Version version{};
  Tags tags;
  bool paused = false;
  bool pending_restart = false;
  bool scheduled_restart = false;
  // The annotation of a hushed pod has no positions.
  std::optional<Lsn> received;  // on a primary, what it has written
  std::optional<Lsn> replayed;

  // Only in the annotation.
  std::string api_url;
  std::string conn_url;
  bool awaits_checkpoint = false;  // since its promotion

  // Only on the REST API.
  std::int64_t server_version = 0;  // PostgreSQL's, such as 170002
  bool replay_paused = false;
  std::vector<WalSender> senders;

  bool leads() const { return role == "primary" || role == "standby_leader"; }
};

// What an agent publishes: see proto/member_status.proto.
struct Report {
  std::string name_space;
  std::string name;       // of the pod
  std::string owner_uid;  // of the pod, unless the report was orphaned
  bool readable = false;  // if not, it says nothing of what follows

  std::string cluster;
  std::string role;
  std::string state;
  std::optional<std::int64_t> timeline;
  std::optional<Bytes> lag;
  Bytes lag_threshold{16 << 20};  // a smaller change of lag waits for the heartbeat
  std::optional<std::uint32_t> lag_seconds;
  std::string agent_version;
  bool hushed = false;
  std::string reason;
  std::string reason_peer;
  std::string reason_verdict;
  WallTime reported_at;
  std::chrono::seconds heartbeat{};
  std::string mode;
  std::string mode_source;
  std::string spare;
  std::vector<std::string> ignored_settings;
  std::vector<std::string> absent_peers;
  std::string postgres_refusal;               // PostgreSQL's words, if it refuses the agent's login
  std::optional<std::uint32_t> landlock_abi;  // 0 without Landlock; older agents do not say

  std::chrono::seconds age(WallTime now) const;
  bool stale(WallTime now) const;
  // The mode is off, but the agent has not confirmed that Patroni's connections have left our containers.
  bool is_switching_off() const { return mode == "off" && reason != "off"; }
};

struct Lag {
  Bytes replay;
  std::optional<Bytes> receipt;
  // Zero if it was measured. A report says only that the lag is within this much of `replay`, and on the same
  // side of it.
  Bytes tolerance;
  // Patroni before 4.1 shares no position of replay, so `replay` is only the least that the lag can be.
  bool of_receipt = false;
};

struct Member {
  std::string name;
  bool selected = true;                // by the command's selectors; the others are here as its peers
  std::optional<Pod> pod;              // unless its StatefulSet has not made it
  std::optional<StatefulSet> set;      // unless nothing would make the pod again
  std::optional<PatroniStatus> noted;  // in the pod's annotation, which outlives a Patroni that dies
  std::optional<Report> report;        // by this very pod's agent; it may be stale

  Fact<PatroniStatus> answer;  // to GET /patroni
  // It was asked, and no answer came. A firewall does that as well as a Patroni that is dead or hung.
  bool silent = false;
  std::optional<Lag> listed_lag;  // in the leader's answer to GET /cluster
  // Whether recovery_min_apply_delay is set. The dynamic configuration may say so, and the database knows.
  Fact<bool> delayed;

  // Patroni's answer, or else its annotation, or else a status with no state.
  const PatroniStatus& status() const;
  bool has_agent() const { return pod && pod->agent; }
};

}  // namespace hush::snapshot
