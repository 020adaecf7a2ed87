#include "tools/rollout/health.hpp"

#include <algorithm>
#include <tuple>

#include <fmt/core.h>

#include "base/text.hpp"
#include "tools/rollout/injection.hpp"
#include "tools/terminal/human.hpp"

namespace hush::rollout {
namespace {

using status::WallTime;

// As Patroni reads a switch in its configuration.
bool is_on(JsonView value) {
  std::string word = value.str();
  for (char& c : word) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return value.is_true() || value.integer() == 1 || word == "on" || word == "true" || word == "yes" ||
         word == "1" || word == "quorum";
}

std::optional<std::int64_t> number(JsonView value) {
  return value.integer() ? value.integer() : parse_integer<std::int64_t>(value.text());
}

// A tag such as nofailover, which its priority stands in for. To Patroni any text is true, even "false".
bool is_barred(const Member& member, std::string_view tag, std::string_view priority) {
  const JsonView tags = JsonView(member.status)["tags"];
  if (!tags[tag].exists()) return number(tags[priority]).value_or(1) <= 0;
  return tags[tag].is_true() || !tags[tag].text().empty() || tags[tag].integer().value_or(0) != 0;
}

bool never_leads(const Member& member) {
  return is_barred(member, "nofailover", "failover_priority");
}

bool never_synchronous(const Member& member) {
  return is_barred(member, "nosync", "sync_priority");
}

bool in_synchronous_mode(const Cluster& cluster) {
  const JsonView config = cluster.config;
  const JsonView remote = config["standby_cluster"];
  const bool is_standby =
      remote["host"].exists() || remote["port"].exists() || remote["restore_command"].exists();
  return is_on(config["synchronous_mode"]) && !is_standby;
}

bool is_ready(JsonView pod) {
  return pod["status"]["conditions"].find("type", "Ready")["status"].text() == "True";
}

// Patroni's own answer if there is one.
JsonView latest(const Member& member) {
  return member.answer.is_null() ? member.status : member.answer;
}

// Never less than the truth by more than the agent's lag threshold. A member that cannot become the leader
// may be delayed on purpose, so what it has received counts.
std::optional<std::uint64_t> lag_of(const Cluster& cluster, const Member& member, WallTime now) {
  const JsonView lead = JsonView(cluster.leader()->answer)["xlog"];
  auto head = lead["location"].exists() ? lead["location"].integer() : lead["replayed_location"].integer();
  if (!head) head = number(JsonView(cluster.lock).annotation("optime"));

  const JsonView live = JsonView(member.answer)["xlog"];
  const JsonView noted = member.status;
  auto position = live.exists() ? live["replayed_location"].integer() : noted["replay_lsn"].integer();
  if (never_leads(member) || (!live.exists() && !position)) {
    position = std::max(
        position, live.exists() ? live["received_location"].integer() : noted["xlog_location"].integer());
  }

  std::optional<std::uint64_t> lag;
  if (head && position) lag = static_cast<std::uint64_t>(std::max<std::int64_t>(*head - *position, 0));
  const auto& report = member.report;
  if (!live.exists() && report && report->lag_bytes && !report->stale(now))
    lag = std::min(lag.value_or(*report->lag_bytes), *report->lag_bytes);
  return lag;
}

// Patroni before 3.0.4 does not say whether a replica streams.
bool tells_replication_state(const Member& member) {
  std::vector<int> version;
  for (const auto part : split(JsonView(member.status)["version"].text(), '.'))
    version.push_back(parse_integer<int>(part).value_or(0));
  return version >= std::vector{3, 0, 4};
}

bool streams(const Cluster& cluster, const Member& member) {
  if (JsonView(member.status)["tags"]["nostream"].is_true()) return true;
  if (tells_replication_state(member)) return latest(member)["replication_state"].text() == "streaming";
  return member.answer.is_null() || std::ranges::any_of(cluster.members, [&](const Member& sender) {
           const JsonView link = JsonView(sender.answer)["replication"].find("application_name", member.name);
           return link["state"].text() == "streaming";
         });
}

std::string fault_of_leader(const Member& leader) {
  const std::string_view role = latest(leader)["role"].text();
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
  if (latest(member)["role"].text() != "replica") return "is not a replica";
  if (!streams(cluster, member)) return "is not streaming";
  if (!never_leads(member) && latest(member)["timeline"].integer() != latest(leader)["timeline"].integer())
    return "is not on the leader's timeline";
  const auto lag = lag_of(cluster, member, now);
  if (!lag) return "reports no WAL position";
  return *lag > limits.max_lag.count ? "is " + terminal::bytes(*lag) + " behind" : "";
}

std::optional<Trouble> trouble_of(const Cluster& cluster, const Member& member, const Limits& limits,
                                  WallTime now) {
  const JsonView pod = member.pod;
  const auto is_recent = [&](JsonView stamp) { return stamp.time() && now < *stamp.time() + limits.timeout; };
  const auto trouble = [&](std::string_view text, bool passing, bool ours = false) {
    return Trouble{fmt::format("{} {}", member.name, text), member.name, passing, ours};
  };
  if (!pod.exists()) return trouble("has no pod", true);
  if (pod["metadata"]["deletionTimestamp"].exists()) return trouble("is terminating", true);

  bool recent = is_recent(pod["metadata"]["creationTimestamp"]) ||
                is_recent(JsonView(cluster.lock).annotation("acquireTime"));
  for (const std::string& container : our_containers(pod)) {
    const JsonView status = our_container_status(pod, container);
    if (const std::string stuck = why_stuck(status); !stuck.empty())
      return trouble(fmt::format("cannot start {} ({})", container, stuck), false, true);
    if (!is_up(pod, container)) return trouble("is starting " + container, true);
    recent = recent || is_recent(status["state"]["running"]["startedAt"]);
  }
  if (!is_ready(pod)) return trouble("is not ready", recent);
  if (member.status.is_null()) return trouble("has not joined the cluster", recent);
  if (const std::string_view state = latest(member)["state"].text(); state != "running")
    return trouble(fmt::format("has PostgreSQL in the state {}", in_quotes(state)), recent);

  if (cluster.leader() == nullptr) return std::nullopt;
  const std::string fault =
      &member == cluster.leader() ? fault_of_leader(member) : fault_of_replica(cluster, member, limits, now);
  return fault.empty() ? std::nullopt : std::optional(trouble(fault, recent));
}

// Who is about to replace this member, or "".
std::string_view who_rolls(const Cluster& cluster, const Member& member) {
  if (JsonView(member.pod).annotation("zalando-postgres-operator-rolling-update-required").text() == "true")
    return "its operator";
  if (!member.is_outdated()) return "";
  if (JsonView(member.stateful_set)["spec"]["updateStrategy"]["type"].text() != "OnDelete")
    return "its StatefulSet";
  // Other operators leave an outdated pod for later.
  return member.postgres_cluster().exists() && !cluster.operator_paused ? "its operator" : "";
}

}  // namespace

std::vector<Trouble> find_troubles(const Cluster& cluster, const Limits& limits, WallTime now) {
  std::vector<Trouble> troubles;
  const JsonView failover = cluster.failover;
  if (failover.annotation("leader").exists() || failover.annotation("member").exists()) {
    troubles.push_back({"a switchover is under way", "", true});
  } else if (cluster.leader() == nullptr) {
    troubles.push_back({"there is no leader", "", false});
  }
  for (const Member& member : cluster.members) {
    if (auto trouble = trouble_of(cluster, member, limits, now)) troubles.push_back(std::move(*trouble));
  }
  // A member on its own has no leader while it restarts.
  if (cluster.members.size() == 1 && troubles.size() == 2) troubles.erase(troubles.begin());
  return troubles;
}

std::string why_hands_off(const Cluster& cluster) {
  if (is_on(JsonView(cluster.config)["pause"])) return "Patroni is paused";
  if (JsonView(cluster.failover).annotation("scheduled_at").exists()) return "a switchover is scheduled";
  for (const Member& member : cluster.members) {
    const std::string_view who = who_rolls(cluster, member);
    if (who.empty()) continue;
    return fmt::format("{} is rolling it, and has yet to replace {}{}", who, member.name,
                       member.postgres_cluster().exists()
                           ? "; if that is stuck, set spec.paused in the PostgresCluster"
                           : "");
  }
  return "";
}

bool is_synchronous_standby(const Cluster& cluster, const Member& member) {
  const JsonView sync = cluster.sync;
  if (!in_synchronous_mode(cluster) ||
      sync.annotation("leader").text() != JsonView(cluster.lock).annotation("leader").text()) {
    return false;
  }
  return std::ranges::any_of(split(sync.annotation("sync_standby").text(), ','),
                             [&](std::string_view name) { return trim(name) == member.name; });
}

bool may_lead(const Cluster& cluster, const Member& member) {
  return !never_leads(member) && !(in_synchronous_mode(cluster) && never_synchronous(member));
}

const Member* choose_candidate(const Cluster& cluster, WallTime now) {
  if (cluster.leader() == nullptr) return nullptr;
  const auto rank = [&](const Member& member) {
    return std::tuple(-number(JsonView(member.status)["tags"]["failover_priority"]).value_or(1),
                      lag_of(cluster, member, now).value_or(UINT64_MAX));
  };
  const Member* best = nullptr;
  for (const Member& member : cluster.members) {
    if (&member == cluster.leader() || !may_lead(cluster, member)) continue;
    if (in_synchronous_mode(cluster) && !is_synchronous_standby(cluster, member)) continue;
    if (best == nullptr || rank(member) < rank(*best)) best = &member;
  }
  return best;
}

bool is_needed_for_commits(const Cluster& cluster, const Member& replica) {
  if (!in_synchronous_mode(cluster) || !is_on(JsonView(cluster.config)["synchronous_mode_strict"]))
    return false;
  // One of the others leads, and another must confirm.
  return std::ranges::count_if(cluster.members, [&](const Member& other) {
           return &other != &replica && !never_synchronous(other);
         }) < 2;
}

std::string fingerprint(const Cluster& cluster) {
  std::string text = JsonView(cluster.lock).annotation("leader").str();
  text +=
      fmt::format(" {} {}", JsonView(cluster.failover).annotation("member").text(), why_hands_off(cluster));
  text += JsonView(cluster.failover).annotation("leader").text();
  for (const Member& member : cluster.members) {
    const JsonView pod = member.pod;
    text += fmt::format(" {} {} {} {}", member.uid(), pod["metadata"]["deletionTimestamp"].text(),
                        is_ready(pod), JsonView(member.status)["state"].text());
    for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
      for (const JsonView status : pod["status"][list].items()) text += ' ' + status["containerID"].str();
    }
  }
  return text;
}

}  // namespace hush::rollout
