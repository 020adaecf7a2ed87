#include "tools/rollout/health.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "tools/rollout/injection.hpp"
#include "tools/rollout/replication.hpp"
#include "tools/terminal/human.hpp"

namespace hush::rollout {
namespace {

using status::WallTime;

// How long a kubelet of unknown version gets to restart a container.
constexpr Duration kKubeletPatience = 1min;

bool is_ready(JsonView pod) {
  return pod["status"]["conditions"].find("type", "Ready")["status"].text() == "True";
}

bool is_ready_but_for_us(JsonView pod) {
  const auto statuses = pod["status"]["containerStatuses"].items();
  return is_ready(pod) || (!why_broken(pod).empty() && std::ranges::all_of(statuses, [](JsonView status) {
           return status["ready"].is_true();
         }));
}

// The REST API gets a replica's timeline by a local replication login, which pg_hba.conf may not allow. The
// annotation has it from the WAL receiver.
std::optional<std::int64_t> timeline_of(const Member& member) {
  const auto timeline = member.latest()["timeline"].integer();
  return timeline ? timeline : JsonView(member.status)["timeline"].integer();
}

std::string fault_of_leader(const Member& leader) {
  const std::string_view role = leader.latest()["role"].text();
  if (role == "standby_leader") return "";
  if (role != "primary" && role != "master") return "has the lock but is not promoted";
  // Until then pg_rewind could not use it as its source.
  return JsonView(leader.status)["checkpoint_after_promote"].exists()
             ? "has made no checkpoint since its promotion"
             : "";
}

std::string fault_of_replica(const Cluster& cluster, const Member& member, const Limits& limits,
                             WallTime now) {
  const Member& leader = *cluster.leader();
  if (!leader.answer.is_null() && member.answer.is_null()) return "does not answer on Patroni's REST API";
  if (member.latest()["role"].text() != "replica") return "is not a replica";
  // After a restart or a switchover, PostgreSQL starts no WAL receiver until it has replayed what it has.
  if (is_delayed(cluster, member, now)) return "";
  if (!streams(cluster, member)) return "is not streaming";
  if (may_lead(cluster, member, now) && timeline_of(member) && timeline_of(member) != timeline_of(leader))
    return "is not on the leader's timeline";
  if (const auto lag = lag_of(cluster, member, now))
    return *lag > limits.max_lag.count ? "is " + terminal::bytes(*lag) + " behind" : "";
  // Agents that have been opted out cannot publish. The first pod without one brings all positions back to
  // the annotations, and no switchover goes to a member whose lag is unknown.
  if (limits.removing && has_agent(member.pod)) return "";
  return "reports no WAL position, on Patroni's REST API or in its agent's Lease";
}

// A readiness probe may fail for as long as a replica is delayed.
bool may_be_unready(const Cluster& cluster, const Member& member, WallTime now) {
  return !member.answer.is_null() && is_delayed(cluster, member, now) &&
         std::ranges::none_of(cluster.members,
                              [&](const Member& other) { return member.comes_before(other); });
}

std::optional<Trouble> trouble_with_us(const Cluster& cluster, const Member& member, const Limits& limits,
                                       WallTime now) {
  const auto trouble = [&](std::string_view text, bool ours) {
    return Trouble{fmt::format("{} {}", member.name, text), member.name, !ours, ours};
  };
  const JsonView pod = member.pod;
  if (!has_agent(pod) || pod["metadata"]["deletionTimestamp"].exists()) return std::nullopt;
  if (const std::string broken = why_broken(pod); !broken.empty()) return trouble(broken, true);
  if (limits.removing && is_patroni_down(cluster, member)) return trouble("does not run Patroni", true);
  for (const std::string& container : our_containers(pod)) {
    if (!is_up(pod, container) && !ignores_upgrade(member, limits, now))
      return trouble("is starting " + container, false);
  }
  return std::nullopt;
}

// The operator's condition, and not its spec: a reconciliation that began earlier may still delete a pod.
bool is_operator_paused(const Cluster& cluster) {
  return JsonView(cluster.operator_resource)["status"]["conditions"]
             .find("type", "Progressing")["reason"]
             .text() == "Paused";
}

// Percona's operator overwrites the PostgresCluster's spec.paused with its own resource's spec.unmanaged.
std::string_view how_to_pause(const Cluster& cluster, const Member& member) {
  const bool percona =
      member.postgres_cluster()["apiVersion"].text().find(".percona.com/") != std::string_view::npos ||
      JsonView(member.pod).label(kManagedByLabel).text() == "percona-postgresql-operator" ||
      JsonView(cluster.operator_resource)["metadata"]["ownerReferences"]
          .find("kind", "PerconaPGCluster")
          .exists();
  return percona ? "spec.unmanaged in the PerconaPGCluster" : "spec.paused in the PostgresCluster";
}

// Who is about to replace this member, or "".
std::string_view who_rolls(const Cluster& cluster, const Member& member) {
  if (JsonView(member.pod).annotation("zalando-postgres-operator-rolling-update-required").text() == "true")
    return "its operator";
  if (!member.is_outdated() || member.is_below_partition()) return "";
  if (JsonView(member.stateful_set)["spec"]["updateStrategy"]["type"].text() != "OnDelete")
    return "its StatefulSet";
  // Other operators leave an outdated pod for later.
  return member.postgres_cluster().exists() && !is_operator_paused(cluster) ? "its operator" : "";
}

}  // namespace

std::optional<Trouble> database_trouble(const Cluster& cluster, const Member& member, const Limits& limits,
                                        WallTime now) {
  const JsonView pod = member.pod;
  const auto is_recent = [&](JsonView stamp) { return stamp.time() && now < *stamp.time() + limits.timeout; };
  bool recent = !pod.exists() || pod["metadata"]["deletionTimestamp"].exists() ||
                is_recent(pod["metadata"]["creationTimestamp"]) ||
                is_recent(JsonView(cluster.lock).annotation("acquireTime"));
  for (const std::string& container : our_containers(pod))
    recent = recent || is_recent(our_container_status(pod, container)["state"]["running"]["startedAt"]);
  const auto trouble = [&](std::string_view text) {
    return Trouble{fmt::format("{} {}", member.name, text), member.name, recent};
  };
  if (!pod.exists()) return trouble("has no pod");
  if (pod["metadata"]["deletionTimestamp"].exists()) return trouble("is terminating");
  if (!is_ready_but_for_us(pod) && !may_be_unready(cluster, member, now)) return trouble("is not ready");
  if (member.status.is_null()) return trouble("has not joined the cluster");
  if (const std::string_view state = member.latest()["state"].text(); state != "running")
    return trouble(fmt::format("has PostgreSQL in the state {}", in_quotes(state)));

  if (cluster.leader() == nullptr) return std::nullopt;
  const std::string fault =
      &member == cluster.leader() ? fault_of_leader(member) : fault_of_replica(cluster, member, limits, now);
  return fault.empty() ? std::nullopt : std::optional(trouble(fault));
}

std::vector<Trouble> find_troubles(const Cluster& cluster, const Limits& limits, WallTime now) {
  std::vector<Trouble> troubles;
  for (const Member& member : cluster.members) {
    auto trouble = trouble_with_us(cluster, member, limits, now);
    if (!trouble) trouble = database_trouble(cluster, member, limits, now);
    if (trouble) troubles.push_back(std::move(*trouble));
  }
  // A member on its own has no leader while it restarts.
  if (cluster.identity.store.empty() || (cluster.members.size() == 1 && !troubles.empty())) return troubles;
  if (is_switching_over(cluster) && !cluster.abandoned) {
    troubles.insert(troubles.begin(), {"a switchover is under way", "", true});
  } else if (cluster.leader() == nullptr || cluster.abandoned) {
    troubles.insert(troubles.begin(), {"there is no leader", "", false});
  }
  return troubles;
}

bool is_patroni_down(const Cluster& cluster, const Member& member) {
  const JsonView pod = member.pod;
  const JsonView container = pod["spec"]["containers"].find("name", member.local.container);
  const JsonView status = pod["status"]["containerStatuses"].find("name", member.local.container);
  // A Patroni that keeps its state in etcd writes no status, however well it runs.
  if (!container.exists() || (member.report && member.report->reason == "other_store")) return false;
  if (!status["state"]["running"].exists()) return true;
  if (!member.answer.is_null()) return false;
  // A container that has been restarted leaves the status of its last life on the pod.
  if (!member.status.is_null()) return cluster.abandoned && member.refuses_connections;
  const bool shows_life = (container["readinessProbe"].exists() && status["ready"].is_true()) ||
                          (member.report && member.report->state == "running");
  return !shows_life && (member.refuses_connections || !cluster.identity.store.empty());
}

bool ignores_upgrade(const Member& member, const Limits& limits, WallTime now) {
  const JsonView pod = member.pod;
  const auto awaits = [&](const std::string& container) { return awaits_restart(pod, container); };
  if (std::ranges::none_of(our_containers(pod), awaits)) return false;
  const Duration patience =
      member.restarts_sidecars ? limits.timeout : std::min(kKubeletPatience, limits.timeout / 2);
  return member.restarts_sidecars == false ||
         pod.annotation(kRestartingSinceAnnotation).time() < now - patience;
}

bool is_switching_over(const Cluster& cluster) {
  const JsonView failover = cluster.failover;
  return failover.annotation("leader").exists() || failover.annotation("member").exists();
}

std::string why_hands_off(const Cluster& cluster) {
  if (is_on(JsonView(cluster.config)["pause"])) return "Patroni is paused";
  return JsonView(cluster.failover).annotation("scheduled_at").exists() ? "a switchover is scheduled" : "";
}

std::string why_rolled_by_others(const Cluster& cluster) {
  for (const Member& member : cluster.members) {
    const std::string_view who = who_rolls(cluster, member);
    if (who.empty()) continue;
    std::string text = fmt::format("{} is rolling it, and has yet to replace {}", who, member.name);
    if (member.postgres_cluster().exists())
      text.append("; if that is stuck, set ").append(how_to_pause(cluster, member));
    return text;
  }
  return "";
}

const Member* choose_candidate(const Cluster& cluster, const Limits& limits, WallTime now) {
  if (cluster.leader() == nullptr) return nullptr;
  std::vector<const Member*> healthy;
  for (const Member& member : cluster.members) {
    if (!database_trouble(cluster, member, limits, now)) healthy.push_back(&member);
  }
  return best_candidate(cluster, healthy, now);
}

std::string fingerprint(const Cluster& cluster) {
  const JsonView failover = cluster.failover;
  std::string text = fmt::format("{} {} {} {} {}", JsonView(cluster.lock).annotation("leader").text(),
                                 failover.annotation("member").text(), failover.annotation("leader").text(),
                                 why_hands_off(cluster), why_rolled_by_others(cluster));
  for (const Member& member : cluster.members) {
    const JsonView pod = member.pod;
    const JsonView status = member.status;
    text += fmt::format(" {} {} {} {} {} {}", member.uid(), pod["metadata"]["deletionTimestamp"].text(),
                        is_ready(pod), status["state"].text(), status["role"].text(),
                        status["replication_state"].text() == "streaming");
    for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
      for (const JsonView container : pod["status"][list].items())
        text += ' ' + container["containerID"].str();
    }
  }
  return text;
}

}  // namespace hush::rollout
