#include "tools/status/roster.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "tools/status/health.hpp"

namespace hush::status {
namespace {

void overrule(Member& member, std::string_view reason) {
  member.hushed = false;
  member.reason = reason;
  member.reason_peer = member.reason_verdict = "";
}

Member without_report(const PodSummary& pod) {
  return {.name_space = pod.name_space,
          .name = pod.name,
          .role = pod.role,
          .state = pod.state,
          .timeline = pod.timeline,
          .reason = std::string(pod.has_agent ? kNoReport : kNoAgent)};
}

// A report may be minutes old, where Patroni writes a change to its pod at once. But if Patroni dies or
// hangs, only the report shows it.
void correct_state(Member& member, const PodSummary& pod, WallTime now) {
  if (!pod.patroni_down.empty()) {
    member.state = "down";
  } else if (!pod.state.empty() && (pod.state != "running" || pod.agent_down || member.stale(now))) {
    std::tie(member.role, member.state, member.timeline) = std::tie(pod.role, pod.state, pod.timeline);
  }
  if (member.state != "running" || pod.agent_down) {
    member.lag_bytes.reset();
    member.lag_seconds.reset();
  }
}

void count_leaders(std::vector<Member>& members) {
  std::map<std::pair<std::string, std::string>, std::vector<Member*>> databases;
  for (Member& member : members) {
    if (member.pod && !member.pod->database.empty() && !member.pod->state.empty())
      databases[{member.name_space, member.pod->database}].push_back(&member);
  }
  for (const auto& [name, group] : databases) {
    const auto leaders =
        std::ranges::count_if(group, [](const Member* each) { return is_live_leader(*each->pod); });
    if (leaders == 1) continue;
    for (Member* member : group)
      member->cluster_fault = leaders == 0 ? kNoLeaderRemark : "More than one member says that it leads.";
  }
}

std::vector<std::string> database_remarks(const Member& member) {
  PodSummary known = member.pod.value_or(PodSummary());
  // Without a status on the pod, an agent's "unknown" only means that it has nobody to ask.
  if (member.readable && (!member.pod || !known.state.empty() || member.reason == "other_store"))
    known.state = member.state;
  std::vector<std::string> found{member.pod || !known.state.empty() ? process_fault(known) : "",
                                 replication_fault(known),
                                 known.may_be_delayed ? "" : lag_fault(member.lag_bytes.value_or(0)),
                                 member.cluster_fault, std::string(known.paused ? kPausedRemark : "")};
  std::erase(found, "");
  return found;
}

}  // namespace

std::vector<Member> in_order(std::vector<Member> members) {
  const auto identity = [](const Member& member) { return std::tie(member.name_space, member.name); };
  std::ranges::sort(members, std::greater{}, [](const Member& member) {
    return std::tie(member.name_space, member.name, member.reported_at);
  });
  members.erase(std::ranges::unique(members, {}, identity).begin(), members.end());
  std::ranges::sort(members, {}, [](const Member& member) {
    return std::tie(member.name_space, member.cluster, member.name);
  });
  return members;
}

std::vector<Member> join(std::vector<Member> reports, const std::vector<PodSummary>& pods, bool selection,
                         WallTime now) {
  const std::set<std::string> absent = absent_members(reports, now);
  std::map<std::string, Member> unmatched;
  for (Member& report : in_order(std::move(reports))) {
    std::string name = report.qualified_name();
    unmatched.emplace(std::move(name), std::move(report));
  }

  std::vector<Member> members;
  for (const PodSummary& pod : pods) {
    if (!pod.is_member) continue;
    const auto report = unmatched.find(pod.name_space + "/" + pod.name);
    const bool found = report != unmatched.end();
    Member& member =
        members.emplace_back(found && report->second.is_about(pod) ? report->second : without_report(pod));
    if (found) unmatched.erase(report);
    member.pod = pod;
    correct_state(member, pod, now);
    if (member.cluster.empty()) member.cluster = pod.cluster;
    if (pod.agent_down) {
      overrule(member, kAgentDown);
    } else if (!pod.ready && absent.contains(member.qualified_name())) {
      overrule(member, kAbsent);
    }
  }
  if (!selection) {
    count_leaders(members);
    for (auto& [name, report] : unmatched) overrule(members.emplace_back(std::move(report)), kPodGone);
  }
  return in_order(std::move(members));
}

std::vector<Member> with_missing(std::vector<Member> members, const std::vector<SetSummary>& sets) {
  std::map<std::string, std::vector<const PodSummary*>> pods;  // by namespace
  for (const Member& member : members) {
    if (member.pod) pods[member.name_space].push_back(&*member.pod);
  }
  std::vector<Member> missing;
  std::set<std::string> names;
  for (const SetSummary& set : sets) {
    for (const std::string& name : missing_pods(set, pods[set.name_space])) {
      missing.push_back({.name_space = set.name_space,
                         .name = name,
                         .cluster = set.cluster,
                         .reason = std::string(kNoPod)});
      names.insert(missing.back().qualified_name());
    }
  }
  std::erase_if(members, [&](const Member& member) { return names.contains(member.qualified_name()); });
  std::ranges::move(missing, std::back_inserter(members));
  return in_order(std::move(members));
}

std::vector<Member> without_pods(std::vector<Member> reports, WallTime now) {
  for (Member& report : reports) {
    if (report.owner_uid.empty() && report.stale(now)) overrule(report, kPodGone);
  }
  return reports;
}

std::vector<std::string> remarks(const Member& member, WallTime now) {
  if (member.reason == kPodGone) return {"The pod is gone, and this report was left behind."};
  if (member.reason == kNoPod) return {"The pod does not exist, though its StatefulSet should have it."};
  std::vector<std::string> found = database_remarks(member);
  const PodSummary pod = member.pod.value_or(PodSummary());
  if (pod.spare_down || (member.mode != "off" && member.spare == "down"))
    found.emplace_back("The spare is gone.");
  if (member.reason == kAbsent) {
    found.emplace_back("The pod is not Ready, so the other members do not wait for it.");
  } else if (!pod.ready) {
    found.push_back(pod.agent_down || pod.spare_down ? effect_on_clients(pod) : "The pod is not Ready.");
  }
  if (member.is_switching_off()) found.emplace_back(kSwitchingOffRemark);
  for (const std::string& setting : member.ignored_settings) found.push_back("The agent is " + setting + ".");
  // Where the pods may not be read, only its peers can name an absent member.
  if (!member.pod && !member.stale(now)) {
    for (const std::string& peer : member.absent_peers)
      found.push_back("Its peer " + peer + " is absent: that pod is not Ready.");
  }
  return found;
}

bool has_problem(const Member& member, WallTime now) {
  return (!member.hushed && member.reason != "other_store") || member.stale(now) ||
         !remarks(member, now).empty();
}

Summary summarise(const std::vector<Member>& members, WallTime now) {
  Summary summary;
  std::map<std::string, std::set<std::string>> clusters;  // by namespace
  for (const Member& member : members) {
    if (member.reason == kPodGone) {
      ++summary.leftover_reports;
      continue;
    }
    clusters[member.name_space].insert(member.cluster);
    ++summary.members;
    if (member.hushed && !member.stale(now)) ++summary.hushed;
    if (member.pod && !member.pod->has_agent) ++summary.without_agent;
    if (has_problem(member, now)) ++summary.with_problems;
  }
  // A member that names no cluster is taken to be in one of its neighbours', if it has any.
  for (const auto& [name_space, names] : clusters)
    summary.clusters += std::max<std::size_t>(names.size() - names.count(""), 1);
  return summary;
}

}  // namespace hush::status
