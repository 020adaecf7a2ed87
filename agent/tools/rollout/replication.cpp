#include "tools/rollout/replication.hpp"

#include <algorithm>
#include <tuple>

#include "base/text.hpp"
#include "base/units.hpp"
#include "tools/rollout/injection.hpp"

namespace hush::rollout {
namespace {

using status::WallTime;

// A replica that has WAL left to replay, and whose last commit is older than this, is not just catching up.
constexpr auto kShortestDelay = 10s;

std::optional<std::int64_t> number(JsonView value) {
  return value.integer() ? value.integer() : parse_integer<std::int64_t>(value.text());
}

JsonView tag_of(const Member& member, std::string_view name) {
  return JsonView(member.status)["tags"][name];
}

// A tag such as nofailover, which its priority stands in for. To Patroni any text is true, even "false".
bool is_barred(const Member& member, std::string_view name, std::string_view priority) {
  const JsonView tag = tag_of(member, name);
  if (!tag.exists()) return number(tag_of(member, priority)).value_or(1) <= 0;
  return tag.is_true() || !tag.text().empty() || tag.integer().value_or(0) != 0;
}

bool never_leads(const Member& member) {
  return is_barred(member, "nofailover", "failover_priority");
}

bool never_synchronous(const Member& member) {
  return is_barred(member, "nosync", "sync_priority");
}

bool never_streams(const Member& member) {
  return is_on(tag_of(member, "nostream"));
}

// The member that its tag `replicatefrom` names, or null.
const Member* upstream_of(const Cluster& cluster, const Member& member) {
  return cluster.find(tag_of(member, "replicatefrom").text());
}

bool in_synchronous_mode(const Cluster& cluster) {
  const JsonView config = cluster.config;
  const JsonView remote = config["standby_cluster"];
  const bool is_standby =
      remote["host"].exists() || remote["port"].exists() || remote["restore_command"].exists();
  return is_on(config["synchronous_mode"]) && !is_standby;
}

// The member's own configuration outranks the cluster's.
JsonView postgres_setting(const Cluster& cluster, const Member& member, std::string_view name) {
  for (const JsonView config : {JsonView(member.local.settings), JsonView(cluster.config)}) {
    for (const char* section : {"recovery_conf", "parameters"}) {
      if (const JsonView value = config["postgresql"][section][name]; value.exists()) return value;
    }
  }
  return {};
}

std::optional<std::int64_t> head_of(const Cluster& cluster) {
  const JsonView lead = cluster.leader() == nullptr ? JsonView() : JsonView(cluster.leader()->answer)["xlog"];
  const auto head =
      lead["location"].exists() ? lead["location"].integer() : lead["replayed_location"].integer();
  return head ? head : number(JsonView(cluster.lock).annotation("optime"));
}

// Patroni before 3.0.4 does not say whether a replica streams.
bool tells_replication_state(const Member& member) {
  std::vector<int> version;
  for (const auto part : split(JsonView(member.status)["version"].text(), '.'))
    version.push_back(parse_integer<int>(part).value_or(0));
  return version >= std::vector{3, 0, 4};
}

// Whether Patroni would find a synchronous standby for `leader` while `away` is gone. A delayed replica
// receives nothing for a while after a restart or a switchover.
bool finds_standby(const Cluster& cluster, const Member& leader, const Member& away, WallTime now) {
  return std::ranges::any_of(cluster.members, [&](const Member& other) {
    const Member* upstream = upstream_of(cluster, other);
    const bool cascades = upstream != nullptr && upstream != &leader && upstream != &away;
    return &other != &leader && &other != &away && !never_synchronous(other) && !never_streams(other) &&
           !cascades && !is_delayed(cluster, other, now) && !cluster.is_held_back(other);
  });
}

// For a synchronous_standby_names that the user has set, and Patroni does not adjust.
bool lacks_named_standby(const Cluster& cluster, const Member& leader, const Member& away) {
  std::int64_t listed = 0;
  std::int64_t required = 0;
  bool counts = &away == &leader;
  for (const JsonView link : JsonView(leader.answer)["replication"].items()) {
    const std::string_view state = link["sync_state"].text();
    if (state != "sync" && state != "quorum" && state != "potential") continue;
    ++listed;
    if (state != "potential") ++required;
    counts = counts || link["application_name"].text() == away.name;
  }
  const std::string_view names = trim(postgres_setting(cluster, leader, "synchronous_standby_names").text());
  if (leader.answer.is_null()) return !names.empty();
  if (names.starts_with("ANY") || names.starts_with("any"))
    required = parse_integer<std::int64_t>(trim(names.substr(3, names.find('(') - 3))).value_or(required);
  return counts && listed > 0 && listed - 1 < required;
}

}  // namespace

bool is_on(JsonView value) {
  std::string word = value.str();
  for (char& c : word) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return value.is_true() || value.integer() == 1 || word == "on" || word == "true" || word == "yes" ||
         word == "1" || word == "quorum";
}

bool is_delayed(const Cluster& cluster, const Member& member, WallTime now) {
  if (&member == cluster.leader()) return false;
  const JsonView delay = postgres_setting(cluster, member, "recovery_min_apply_delay");
  if (delay.integer() > 0 || delay.text().find_first_of("123456789") != std::string_view::npos) return true;
  if (!never_leads(member)) return false;

  const JsonView live = JsonView(member.answer)["xlog"];
  if (!live.exists()) return !member.local.complete;
  std::string stamp = live["replayed_timestamp"].str();
  std::ranges::replace(stamp, ' ', 'T');
  const boost::json::value last_commit = boost::json::string(stamp);
  // After a restart it has received nothing, so only the leader's position shows that WAL is waiting.
  const auto waiting = member.local.complete ? live["received_location"].integer() : head_of(cluster);
  return live["replayed_location"].integer() < waiting && JsonView(last_commit).time() < now - kShortestDelay;
}

bool streams(const Cluster& cluster, const Member& member) {
  if (never_streams(member)) return true;
  if (tells_replication_state(member)) return member.latest()["replication_state"].text() == "streaming";
  return member.answer.is_null() || std::ranges::any_of(cluster.members, [&](const Member& sender) {
           const JsonView link = JsonView(sender.answer)["replication"].find("application_name", member.name);
           return link["state"].text() == "streaming";
         });
}

std::optional<std::uint64_t> lag_of(const Cluster& cluster, const Member& member, WallTime now) {
  const auto head = head_of(cluster);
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

bool is_synchronous_standby(const Cluster& cluster, const Member& member) {
  const JsonView sync = cluster.sync;
  if (!in_synchronous_mode(cluster) ||
      sync.annotation("leader").text() != JsonView(cluster.lock).annotation("leader").text()) {
    return false;
  }
  return std::ranges::any_of(split(sync.annotation("sync_standby").text(), ','),
                             [&](std::string_view name) { return trim(name) == member.name; });
}

bool may_lead(const Cluster& cluster, const Member& member, WallTime now) {
  // One that gets its WAL from the archive alone would lose the leader's last commits.
  return !never_leads(member) && !never_streams(member) && !is_delayed(cluster, member, now) &&
         !(in_synchronous_mode(cluster) && never_synchronous(member));
}

const Member* best_candidate(const Cluster& cluster, const std::vector<const Member*>& members,
                             WallTime now) {
  const auto rank = [&](const Member& member) {
    const Member* upstream = upstream_of(cluster, member);
    return std::tuple(!why_broken(member.pod).empty(),
                      -number(tag_of(member, "failover_priority")).value_or(1),
                      upstream != nullptr && upstream != cluster.leader(), lag_of(cluster, member, now));
  };
  const Member* best = nullptr;
  for (const Member* member : members) {
    if (member == cluster.leader() || !may_lead(cluster, *member, now) || !lag_of(cluster, *member, now))
      continue;
    if (in_synchronous_mode(cluster) && !is_synchronous_standby(cluster, *member)) continue;
    if (best == nullptr || rank(*member) < rank(*best)) best = member;
  }
  return best;
}

std::string_view what_holds_commits(const Cluster& cluster, const Member& away, WallTime now) {
  const Member* leader = cluster.leader();
  if (leader == nullptr) return "";
  if (!in_synchronous_mode(cluster))
    return lacks_named_standby(cluster, *leader, away) ? "synchronous_standby_names" : "";
  // The leader is replaced after a switchover, which may go to any candidate.
  const bool holds = std::ranges::any_of(cluster.members, [&](const Member& next) {
    const bool leads_then =
        leader == &away ? &next != &away && may_lead(cluster, next, now) : &next == leader;
    return leads_then && !finds_standby(cluster, next, away, now);
  });
  return holds && is_on(JsonView(cluster.config)["synchronous_mode_strict"]) ? "synchronous_mode_strict" : "";
}

}  // namespace hush::rollout
