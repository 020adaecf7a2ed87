#include "tools/rollout/health.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tools/rollout/replication.hpp"
#include "tools/snapshot/assess.hpp"
#include "tools/terminal/human.hpp"

namespace hush::rollout {
namespace {

using snapshot::Fault;
using snapshot::Severity;
using ServerState = database::Server::State;

// How long a kubelet of unknown version gets to restart a container.
constexpr Duration kKubeletPatience = 1min;

bool holds_up(const snapshot::Finding& finding, const Limits& limits) {
  switch (finding.fault) {
    case Fault::replay_paused:  // It is a cost.
    case Fault::streaming_unknown:
      return false;
    case Fault::state_unknown:  // As a warning it says only that the agent has no way to ask.
      return finding.severity != Severity::warning;
    case Fault::patroni_restarts:
      return finding.severity == Severity::failure;
    case Fault::not_streaming:
    case Fault::wrong_timeline:
    case Fault::behind:
      return !limits.in_place && finding.severity != Severity::remark;
    default:
      return snapshot::area_of(finding.fault) == snapshot::Area::member &&
             finding.severity != Severity::remark;
  }
}

// "The pod is not Ready." becomes "the pod is not Ready".
std::string as_clause(std::string text) {
  if (text.ends_with('.')) text.pop_back();
  if (!text.starts_with("P")) text.front() = static_cast<char>(std::tolower(text.front()));
  return text;
}

bool has_changed_lately(const Cluster& cluster, const Member& member, const Limits& limits) {
  const WallTime since = cluster.read_at - limits.timeout;
  const auto is_new = [&](const Container* container) { return container->running_since > since; };
  return !member.pod || member.pod->terminating || member.pod->created > since ||
         (cluster.lock && cluster.lock->acquired > since) || std::ranges::any_of(member.pod->ours(), is_new);
}

std::optional<Trouble> trouble_with_us(const Cluster& cluster, const Member& member, const Limits& limits) {
  const auto trouble = [&](const std::string& text, bool ours) {
    return Trouble{member.name + ' ' + text, member.name, !ours, ours};
  };
  if (!member.has_agent() || member.pod->terminating) return std::nullopt;
  const Container* stuck = stuck_container(member);
  if (is_broken(member, limits))
    return trouble("cannot start " + stuck->name + " (" + stuck->fault + ")", true);
  if (limits.removing && is_patroni_down(cluster, member)) return trouble("does not run Patroni", true);
  for (const Container* container : member.pod->ours()) {
    const bool matters = !limits.removing || !member.pod->ready;
    if (matters && !is_up(*member.pod, *container) && !ignores_upgrade(cluster, member, limits))
      return trouble("is starting " + container->name, false);
  }
  return std::nullopt;
}

// PostgreSQL shuts down only once each of its replication clients has confirmed all that it was sent.
std::string why_still_stopping(const Cluster& cluster, const Member& leader) {
  std::vector<std::string> names;
  std::vector<std::int64_t> pids;
  for (const database::Client& client : outside_clients(cluster, leader)) {
    names.push_back(describe(client));
    pids.push_back(client.pid);
  }
  if (names.empty() || pids.front() == 0) return leader.name + " is still shutting down";
  return fmt::format(
      "{} waits for the client {}; stop that client, or run `kubectl -n {} exec {} -c {} -- sh -c "
      "'kill {}'`",
      leader.name, terminal::listing(names), leader.pod->name_space, leader.name, leader.pod->patroni.name,
      fmt::join(pids, " "));
}

}  // namespace

std::optional<Trouble> database_trouble(const Cluster& cluster, const Member& member, const Limits& limits) {
  const auto trouble = [&](std::string text) {
    return Trouble{member.name + ": " + as_clause(std::move(text)), member.name,
                   has_changed_lately(cluster, member, limits)};
  };
  for (const snapshot::Finding& finding : snapshot::assess(cluster, {.max_lag = limits.max_lag})) {
    if (finding.member == member.name && holds_up(finding, limits)) return trouble(finding.text);
  }
  if (limits.in_place || cluster.leader() == nullptr) return std::nullopt;
  if (&member == cluster.leader()) {
    // Until then pg_rewind could not use it as its source.
    if (member.noted && member.noted->awaits_checkpoint)
      return trouble("it has made no checkpoint since its promotion");
    return std::nullopt;
  }
  // Agents that have been opted out cannot publish. The first pod without one brings all positions back to
  // the annotations, and no switchover goes to a member whose lag is unknown.
  const auto lag = cluster.lag(member);
  if (lag || member.delayed == true || (limits.removing && member.has_agent())) return std::nullopt;
  return trouble(lag.why_unknown);
}

std::vector<Trouble> find_troubles(const Cluster& cluster, const Limits& limits) {
  std::vector<Trouble> troubles;
  for (const Member& member : cluster.members) {
    auto trouble = trouble_with_us(cluster, member, limits);
    if (!trouble) trouble = database_trouble(cluster, member, limits);
    if (trouble) troubles.push_back(std::move(*trouble));
  }
  // A member on its own has no leader while it restarts.
  if (!cluster.lock || (cluster.members.size() == 1 && !troubles.empty())) return troubles;
  if (cluster.switchover.is_requested() && !cluster.abandoned) {
    troubles.insert(troubles.begin(), {"a switchover is under way", "", true});
  } else if (cluster.leader() == nullptr || cluster.abandoned) {
    // Under failsafe_mode it does so for as long as it reaches the other members.
    const auto answer =
        (cluster.leader() == nullptr ? Details() : cluster.about(*cluster.leader())).server.answer;
    const bool serves = answer && !answer->in_recovery;
    troubles.insert(troubles.begin(),
                    {serves ? cluster.lock->holder + " takes writes, but does not renew the leader lock"
                            : "there is no leader"});
  }
  return troubles;
}

bool is_broken(const Member& member, const Limits& limits) {
  return stuck_container(member) != nullptr && !(limits.removing && member.pod->ready);
}

bool is_patroni_down(const Cluster& cluster, const Member& member) {
  // A Patroni that keeps its state in etcd writes no status, however well it runs.
  if (!member.pod || (member.report && member.report->reason == "other_store")) return false;
  if (!member.pod->patroni.running_since) return true;
  const ServerState state = cluster.about(member).server.state;
  if (member.answer || (state != ServerState::absent && state != ServerState::unknown)) return false;
  // A container that has been restarted leaves the status of its last life on the pod.
  const bool is_idle = cluster.abandoned || (member.pod->patroni.restarts > 0 && &member != cluster.leader());
  if (member.noted) return is_idle && state == ServerState::absent;
  return state == ServerState::absent || (cluster.lock && !member.pod->patroni.ready);
}

bool ignores_upgrade(const Cluster& cluster, const Member& member, const Limits& limits) {
  const auto awaits = [&](const Container* container) { return awaits_restart(*member.pod, *container); };
  if (!member.pod || std::ranges::none_of(member.pod->ours(), awaits)) return false;
  const std::optional<bool> restarts = cluster.about(member).restarts_sidecars;
  const Duration patience = restarts ? limits.timeout : std::min(kKubeletPatience, limits.timeout / 2);
  const boost::json::value since(value_of(member.pod->annotations, kRestartingSinceAnnotation));
  return restarts == false || JsonView(since).time() < cluster.read_at - patience;
}

std::optional<std::string> find_outage(const Cluster& cluster) {
  const std::string lead = "no member takes writes, because ";
  const Member* leader = cluster.leader();
  if (leader == nullptr || !leader->pod) return lead + "there is no leader";
  const database::Server& server = cluster.about(*leader).server;
  if (server.state == ServerState::stopping || leader->status().state == "stopping")
    return lead + why_still_stopping(cluster, *leader);
  const bool runs = leader->status().leads() && leader->status().state == "running" &&
                    leader->pod->patroni.running_since && server.state != ServerState::absent;
  if (!runs) return lead + leader->name + " does not run as the primary";
  for (const snapshot::Finding& finding : snapshot::assess(cluster)) {
    if (finding.fault == Fault::no_synchronous_standby && cluster.config.strict)
      return as_clause(finding.text);
  }
  return std::nullopt;
}

std::string fingerprint(const Cluster& cluster, const Limits& limits) {
  const snapshot::Switchover& request = cluster.switchover;
  std::string text = fmt::format("{} {} {} {} {}", cluster.lock ? cluster.lock->holder : "", request.leader,
                                 request.candidate, request.scheduled, cluster.config.paused);
  for (const Member& member : cluster.members) {
    if (!member.pod) continue;
    const Pod& pod = *member.pod;
    const snapshot::PatroniStatus noted = member.noted.value_or(snapshot::PatroniStatus());
    text += fmt::format(" {} {} {} {} {} {} {} {}", pod.uid, pod.terminating, pod.ready, noted.state,
                        noted.role, noted.replication_state == "streaming",
                        who_replaces(cluster, member).has_value(), pod.patroni.id);
    // One of ours that keeps crashing must not hold up its own removal.
    for (const Container* container : pod.ours()) text += ' ' + (limits.removing ? "" : container->id);
  }
  return text;
}

std::optional<std::string_view> who_replaces(const Cluster& cluster, const Member& member) {
  if (!member.pod) return std::nullopt;
  if (value_of(member.pod->annotations, "zalando-postgres-operator-rolling-update-required") == "true")
    return "its operator";
  if (!member.set || !member.set->outdated || member.set->below_partition) return std::nullopt;
  if (!member.set->on_delete) return "its StatefulSet";
  // Other operators leave an outdated pod for later.
  if (cluster.active_operator != Operator::none) return "its operator";
  return std::nullopt;
}

}  // namespace hush::rollout
