#include "tools/doctor/agent_checks.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "tools/terminal/human.hpp"

namespace hush::doctor {
namespace {

using status::Member;

// The reports that can be believed, by their pods' qualified names.
using Reports = std::map<std::string, Member>;

// An agent's first report follows its first probe.
constexpr auto kTimeToReport = 30s;

std::string logs_of(std::string_view name_space, std::string_view pod = "POD") {
  return fmt::format("`kubectl -n {} logs {} -c patroni-hush`", name_space, pod);
}

Issues reporting(const Facts& facts) {
  if (!facts.members) return {unknown(facts.members.error().message)};
  Issues issues;
  for (const PatroniPod& pod : facts.pods) {
    const JsonView running = pod.agent()["state"]["running"];
    if (!pod.has_agent || !running.exists()) continue;
    const std::string fix = "The cause is in " + logs_of(pod.view().namespace_name()) + ".";
    const auto member = std::ranges::find(*facts.members, pod.name, &Member::qualified_name);
    if (member == facts.members->end()) {
      const bool young = facts.now - running["startedAt"].time().value_or(status::WallTime()) < kTimeToReport;
      issues.push_back(
          {young ? Verdict::warning : Verdict::failure, pod.name, "The agent has published no report.", fix});
    } else if (!member->readable) {
      issues.push_back({Verdict::failure, pod.name, "The report cannot be read.",
                        "If it was edited, the next heartbeat mends it. If the agent is newer than this "
                        "program, upgrade this program."});
    } else if (member->stale(facts.now)) {
      issues.push_back({Verdict::failure, pod.name,
                        "The last report is " + terminal::duration(member->age(facts.now)) + " old.", fix});
    }
  }
  return issues;
}

Issues gated(const Reports& reports) {
  Issues issues;
  for (const auto& [name, member] : reports) {
    if (member.reason != "bypassed") continue;
    issues.push_back({Verdict::failure, name, "Patroni goes round the agent, so its whole cluster churns.",
                      "Restart Patroni: delete the pod, after a switchover if it is the primary. Or raise "
                      "Patroni's ttl by one second, and it "
                      "comes back within an hour, unless it started with bypass_api_service while the agent "
                      "had no worker."});
  }
  return issues;
}

Issue blocked_path(const Member& member, const Facts& facts) {
  const std::string peer = member.name_space + "/" + member.reason_peer;
  const auto pod = std::ranges::find(facts.pods, peer, &PatroniPod::name);
  const auto address =
      pod == facts.pods.end() ? nullptr : parse_json(pod->view().annotation("patroni-hush/peer").text());
  const std::int64_t port = JsonView(address)["port"].integer().value_or(9548);
  std::string fix = fmt::format("Allow TCP port {} between the cluster's pods, both ways.", port);
  const auto policies = facts.network_policies.find(member.name_space);
  if (policies != facts.network_policies.end() && !policies->second.empty()) {
    fix += " Check the NetworkPolicies in this namespace: " + terminal::listing(policies->second) + ".";
  }
  fix += " If the path is open, see " + logs_of(member.name_space, member.reason_peer) + ".";
  const bool slow = member.reason == "peer_timeout";
  return {Verdict::failure, member.qualified_name(),
          fmt::format("{} the agent of {} on port {}.", slow ? "Gets no answer in time from" : "Cannot reach",
                      member.reason_peer, port),
          fix};
}

Issues linked(const Reports& reports, const Facts& facts) {
  Issues issues;
  for (const auto& [name, member] : reports) {
    if (!member.reason.starts_with("peer_")) continue;
    const std::string& peer = member.reason_peer;
    if (member.reason == "peer_no_agent") {
      issues.push_back({Verdict::failure, name,
                        "The peer " + peer + " has no agent, so positions must go through the pods.",
                        "Give " + peer + " an agent. A cluster falls quiet only once every member has one."});
    } else if (member.reason != "peer_refused") {
      issues.push_back(blocked_path(member, facts));
    } else {
      const auto theirs = reports.find(member.name_space + "/" + peer);
      const std::string reason = theirs == reports.end() ? "" : theirs->second.reason;
      const bool explained = !reason.empty() && !reason.starts_with("peer_");
      issues.push_back(
          {reason == "observe" ? Verdict::warning : Verdict::failure, name,
           fmt::format("The peer {} refuses positions{}.", peer, explained ? " (" + reason + ")" : ""),
           explained ? "This ends when " + peer + " is hushed."
                     : "The cause is in " + logs_of(member.name_space, peer) + "."});
    }
  }
  return issues;
}

Issues absorbing(const Reports& reports) {
  Issues issues;
  for (const auto& [name, member] : reports) {
    if (member.hushed || member.reason == "bypassed" || member.reason.starts_with("peer_")) continue;
    const std::string logs = logs_of(member.name_space);
    if (member.reason == "observe") {
      issues.push_back(
          {Verdict::warning, name, "The agent is in observe mode, so its whole cluster churns.",
           "When you are ready, set the mode to hush. The pod's annotation patroni-hush/mode comes first, "
           "then hush.mode in Patroni's configuration, then the chart's value."});
    } else if (member.reason == "starting") {
      issues.push_back({Verdict::warning, name, "Patroni has not listed its pods yet.",
                        "If that lasts, see Patroni's log."});
    } else if (member.reason == "mirror_down") {
      issues.push_back({Verdict::failure, name, "The agent cannot list and watch its cluster's pods.",
                        "The cause is in " + logs + "."});
    } else {
      issues.push_back(
          {Verdict::failure, name, "Not hushed (" + member.reason + ").", "The cause is in " + logs + "."});
    }
  }
  return issues;
}

std::string who_writes(const churn::ObjectReport& object) {
  const auto names = [](const std::vector<churn::Tally>& tallies) {
    std::vector<std::string> all;
    all.reserve(tallies.size());
    for (const churn::Tally& tally : tallies) all.push_back(tally.name);
    return terminal::listing(all);
  };
  return fmt::format("{} by {}, to {}.", terminal::count(object.writes, "write"), names(object.managers),
                     object.fields.empty() ? "managedFields" : names(object.fields));
}

Issues quiet(const Reports& reports, const Facts& facts) {
  if (!facts.churn) return {unknown(facts.churn.error().message)};
  const auto observed = [&](const std::string& name) {
    const auto own = reports.find(name);
    if (own == reports.end()) return false;
    const auto peer = reports.find(own->second.name_space + "/" + own->second.reason_peer);
    return own->second.reason == "observe" || (peer != reports.end() && peer->second.reason == "observe");
  };
  Issues issues;
  for (const churn::ObjectReport& object : facts.churn->objects) {
    const auto pod = std::ranges::find(facts.pods, object.name, &PatroniPod::name);
    // One write may be a real change, or the one that pod_refresh lets through.
    if (pod == facts.pods.end() || !pod->has_agent || object.writes < 2) continue;
    if (object.position_writes >= 2) {
      issues.push_back({observed(object.name) ? Verdict::warning : Verdict::failure, object.name,
                        who_writes(object),
                        "See the checks above. If they pass, the metric patroni_hush_patches_passed_total "
                        "has the reason."});
    } else {
      issues.push_back(
          {Verdict::warning, object.name, who_writes(object),
           "The agent removes only writes of WAL positions. `patroni-hush churn` says more about these."});
    }
  }
  return issues;
}

}  // namespace

std::vector<Check> check_agents(const Facts& facts) {
  if (std::ranges::none_of(facts.pods, &PatroniPod::has_agent)) return {};
  Reports reports;
  for (const Member& member : facts.members ? *facts.members : std::vector<Member>()) {
    const auto pod = std::ranges::find(facts.pods, member.qualified_name(), &PatroniPod::name);
    if (pod != facts.pods.end() && pod->has_agent && member.readable && !member.stale(facts.now)) {
      reports.emplace(pod->name, member);
    }
  }

  std::vector<Check> checks{{"reports", "The agents publish their reports", reporting(facts)}};
  // With no report to go by, these three would pass for no reason.
  if (!reports.empty()) {
    checks.push_back({"gate", "Patroni goes through its agent", gated(reports)});
    checks.push_back({"peers", "The agents exchange positions", linked(reports, facts)});
    checks.push_back({"hushed", "Nothing else keeps an agent from absorbing", absorbing(reports)});
  }
  const std::string length =
      facts.churn
          ? " (watched for " +
                terminal::duration(std::chrono::round<std::chrono::seconds>(facts.churn->watched)) + ")"
          : "";
  checks.push_back({"quiet", "Pods with an agent are quiet" + length, quiet(reports, facts)});
  return checks;
}

}  // namespace hush::doctor
