#pragma once

#include "tools/snapshot/cluster.hpp"

// What is wrong with a cluster. It is a pure function of the snapshot.
namespace hush::snapshot {

// From best to worst. `unknown` is for what could not be found out.
enum class Severity : std::uint8_t { remark, warning, unknown, failure };

// Their order counts: see area_of(), is_outage() and doctor's check_of().
enum class Fault : std::uint8_t {
  // Of a member's pod, Patroni or PostgreSQL, whatever our containers do.
  no_pod,
  terminating,
  unscheduled,
  patroni_down,  // its container does not run
  starting,      // a new pod, or a state of PostgreSQL that ends by itself
  not_joined,
  postgres_down,
  patroni_silent,
  state_unknown,
  not_primary,  // it holds the lock all the same
  second_primary,
  not_streaming,
  streaming_unknown,
  replay_paused,
  wrong_timeline,
  behind,
  not_ready,
  patroni_restarts,  // it runs just now

  // Of the cluster.
  no_members,
  all_down,
  no_leader,
  lock_expired,  // by this machine's clock
  paused,
  no_synchronous_standby,
  service_selector,
  service_port,
  service_endpoints,
  service_unready,
  service_to_standby,
  service_to_stray,

  // Of one of our containers.
  not_a_sidecar,
  sidecar_down,
  sidecar_starting,
  spare_silent,
  sidecar_restarts,  // it runs just now

  // Of an agent that runs, by its report.
  no_report,
  unreadable_report,
  untrusted,
  bypassed,
  peer_no_agent,
  peer_no_member,
  peer_unreachable,
  peer_refused,
  switched_off,
  switching_off,
  not_hushed,
  ignored_setting,
  login_refused,
  unconfined,
};

enum class Area : std::uint8_t { member, cluster, sidecar, agent };
Area area_of(Fault fault);
// Whether this says that the member's PostgreSQL does not run, or is not managed.
bool is_outage(Fault fault);

struct Finding {
  Fault fault;
  Severity severity = Severity::failure;
  std::string member;  // empty if it is about the cluster
  std::string text;    // whole sentences, which leave out the name of the member or cluster
  std::string object;  // the container, peer or Service that it concerns, or ""
  // It follows from another finding, which tells the whole story. It is true all the same.
  bool secondary = false;
};

struct Criteria {
  Bytes max_lag{16 << 20};
  // The same cluster a while ago, if it was read then. It shows whether the lock and the standbys move.
  const Cluster* earlier = nullptr;
};

// One finding that is not secondary for each cause, the cluster's first. Empty if all is well.
std::vector<Finding> assess(const Cluster& cluster, const Criteria& criteria = {});

inline constexpr std::string_view kStrayRemark =
    "The pod looks like Patroni's, but is a member of no cluster.";

}  // namespace hush::snapshot
