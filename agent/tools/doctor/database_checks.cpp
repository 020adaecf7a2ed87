#include "tools/doctor/database_checks.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "tools/doctor/replication_checks.hpp"
#include "tools/doctor/service_checks.hpp"
#include "tools/status/health.hpp"

namespace hush::doctor {
namespace {

// How long a new pod's containers may take to start, and then Patroni to write its first status.
constexpr auto kTimeToStart = 2min;
constexpr auto kTimeToJoin = 20s;
// Patroni's states that end by themselves, however long that takes.
constexpr auto kPassingStates = std::to_array<std::string_view>(
    {"creating replica", "initializing new cluster", "running custom bootstrap script", "restarting"});

Issues complete(const Database& database, status::WallTime /*now*/) {
  std::vector<const status::PodSummary*> pods;
  pods.reserve(database.members.size());
  for (const Instance& member : database.members) pods.push_back(&member.summary);
  Issues issues;
  for (const status::SetSummary& set : database.sets) {
    const std::string fix =
        fmt::format("The cause is among the events in `kubectl -n {} describe statefulset {}`.",
                    set.name_space, set.name);
    for (const std::string& name : status::missing_pods(set, pods))
      issues.push_back({Verdict::failure, set.name_space + "/" + name, "The pod does not exist.", fix});
  }
  if (issues.empty() && database.members.empty()) {
    issues.push_back({Verdict::warning, database.qualified_name(), "The database is scaled to no members.",
                      "If it is not meant to be shut down, scale it up."});
  }
  return issues;
}

bool keeps_state_elsewhere(const Instance& member) {
  return member.report && member.report->reason == "other_store";
}

bool is_starting(const Instance& member, status::WallTime now) {
  const status::PodSummary& pod = member.summary;
  if (!pod.patroni_down.empty()) return false;
  if (std::ranges::find(kPassingStates, pod.state) != kPassingStates.end()) return true;
  const JsonView container = status::container_status_of(member.pod, pod.patroni_container);
  const JsonView running = container["state"]["running"];
  if (!running.exists()) return !pod.agent_down && !pod.spare_down && now < pod.created + kTimeToStart;
  return (pod.state.empty() || pod.state == "starting") && container["restartCount"].integer() == 0 &&
         now < running["startedAt"].time().value_or(pod.created) + kTimeToJoin;
}

std::optional<Issue> process_issue(const Database& database, const Instance& member, status::WallTime now) {
  const JsonView pod = member.pod;
  const status::PodSummary& summary = member.summary;
  const bool has_run =
      !summary.patroni_down.empty() ||
      status::container_status_of(pod, summary.patroni_container)["state"]["running"].exists();
  const auto issue = [&](Verdict verdict, const std::string& problem) {
    return Issue{
        verdict, member.qualified_name(), problem,
        "See " + (has_run ? logs_command(summary, summary.patroni_container) : describe_command(summary)) +
            "."};
  };
  if (pod["metadata"]["deletionTimestamp"].exists()) {
    return Issue{Verdict::warning, member.qualified_name(), "The pod is being deleted.",
                 "If that lasts, see " + describe_command(summary) + "."};
  }
  if (const JsonView scheduled = pod["status"]["conditions"].find("type", "PodScheduled");
      scheduled["status"].text() == "False") {
    return issue(Verdict::failure, "The pod cannot be scheduled: " + scheduled["message"].str());
  }

  status::PodSummary known = summary;
  if (known.state.empty() && keeps_state_elsewhere(member)) known.state = member.report->state;
  if (known.state.empty() && !known.has_agent && known.ready && has_run && known.patroni_down.empty() &&
      database.lock.is_null()) {
    return issue(Verdict::unknown,
                 "Not checked: Patroni has written no status and cannot be asked. It is down, or it keeps "
                 "its state outside Kubernetes.");
  }
  if (const std::string fault = status::process_fault(known); !fault.empty())
    return issue(is_starting(member, now) ? Verdict::warning : Verdict::failure, fault);
  if (!member.answer.is_null()) return std::nullopt;

  // The annotation says "running", but it would say so for ever after Patroni had died or hung.
  if (std::ranges::any_of(database.members, [](const Instance& other) { return !other.answer.is_null(); }))
    return issue(Verdict::failure, "Patroni does not answer on its REST API, though other members do.");
  if (!member.report || member.report->state == "running") return std::nullopt;
  known.state = member.report->state;
  return known.state == "unknown"
             ? issue(Verdict::warning, "Neither Patroni nor PostgreSQL answers the agent.")
             : issue(Verdict::failure, status::process_fault(known));
}

std::string way_out(const Database& database) {
  std::vector<std::string> names;
  for (const Instance& member : database.members) {
    if (member.summary.has_agent) names.push_back(member.summary.name);
  }
  if (names.empty()) return "The pods have no agent, so the cause lies elsewhere. Start with Patroni's logs.";
  return fmt::format(
      "The agent may be the cause. Switch it off with `kubectl -n {0} annotate pod {1} patroni-hush/mode=off "
      "--overwrite`. If that does not help, take it out with `kubectl label namespace {0} "
      "patroni-hush/inject=false --overwrite` and `patroni-hush rollout -n {0} --remove`.",
      database.name_space, fmt::join(names, " "));
}

Issues running_members(const Database& database, status::WallTime now) {
  Issues issues;
  for (const Instance& member : database.members) {
    if (auto issue = process_issue(database, member, now)) issues.push_back(std::move(*issue));
  }
  if (issues.size() == database.members.size() &&
      std::ranges::count(issues, Verdict::failure, &Issue::verdict) > 0) {
    issues.insert(issues.begin(), {Verdict::failure, database.qualified_name(),
                                   "No member is running, so the database is down.", way_out(database)});
  }
  return issues;
}

// A renewal during the watch outweighs the time, which depends on this machine's clock.
bool has_expired(const Database& database, status::WallTime now) {
  const JsonView lock = database.lock;
  const JsonView later = JsonView(database.later_lock).annotation("renewTime");
  if (later.exists() && later.text() != lock.annotation("renewTime").text()) return false;
  const auto renewed = lock.annotation("renewTime").time();
  const auto ttl = parse_integer<int>(lock.annotation("ttl").text());
  return renewed && ttl && *renewed + std::chrono::seconds(*ttl) < now;
}

Issues led(const Database& database, status::WallTime now) {
  const auto& members = database.members;
  const auto has_joined = [](const Instance& member) { return !member.summary.state.empty(); };
  const auto joined = std::ranges::find_if(members, has_joined);
  // With neither a lock nor a label to go by, the other members are not known.
  if (joined == members.end() || (database.lock.is_null() && joined->summary.database.empty())) return {};
  const Instance* leader = database.leader();
  const status::PodSummary& witness = (leader == nullptr ? *joined : *leader).summary;
  const std::string see_log = "See " + logs_command(witness, witness.patroni_container) + ".";

  Issues issues;
  const auto fail = [&](const std::string& problem, const std::string& fix) {
    issues.push_back({Verdict::failure, database.qualified_name(), problem, fix});
  };
  if (leader == nullptr) {
    fail(std::string(status::kNoLeaderRemark), see_log);
  } else if (has_expired(database, now)) {
    fail("The leader lock has expired: " + witness.name + " no longer renews it.",
         witness.has_agent ? see_log + " " + way_out(database) : see_log);
  } else if (!witness.leads() || !status::process_fault(witness).empty()) {
    fail(witness.name + " holds the leader lock, but does not run as the primary.", see_log);
  }
  for (const Instance& member : members) {
    if (leader == nullptr || &member == leader || !status::is_live_leader(member.summary)) continue;
    fail(fmt::format("{} runs as a primary too, beside the leader {}.", member.summary.name, witness.name),
         "Keep clients away from it, and see " +
             logs_command(member.summary, member.summary.patroni_container) + ".");
  }
  if (std::ranges::any_of(members, [](const Instance& member) { return member.summary.paused; })) {
    issues.push_back(
        {Verdict::warning, database.qualified_name(), std::string(status::kPausedRemark),
         fmt::format("When the maintenance is over, run `kubectl -n {} exec {} -c {} -- patronictl "
                     "resume`.",
                     witness.name_space, witness.name, witness.patroni_container)});
  }
  return issues;
}

}  // namespace

std::vector<Check> check_databases(const Databases& databases) {
  std::vector<Check> checks;
  if (databases.all.empty()) return checks;
  const auto add = [&](const char* id, const char* claim, Issues (*check)(const Database&, status::WallTime),
                       const std::optional<Error>& unread) {
    Issues issues;
    for (const Database& database : databases.all)
      std::ranges::move(check(database, databases.read_at), std::back_inserter(issues));
    if (unread) issues.push_back(unknown(unread->message));
    checks.push_back({id, claim, std::move(issues)});
  };
  add("members", "The StatefulSets have all their pods", complete, databases.sets_unread);
  add("patroni", "Patroni and PostgreSQL run in every member", running_members, {});
  add("leader", "Each cluster has one leader", led, databases.locks_unread);
  add("replication", "The standbys stream, and keep up", replicating, {});
  add("services", "The Services lead to the primary", reachable_primary, databases.services_unread);
  return checks;
}

}  // namespace hush::doctor
