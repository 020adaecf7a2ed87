#include "tools/doctor/agent_checks.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "base/names.hpp"
#include "tools/doctor/installation_checks.hpp"
#include "tools/doctor/member_checks.hpp"
#include "tools/doctor/webhook_checks.hpp"
#include "tools/status/health.hpp"
#include "tools/terminal/human.hpp"

namespace hush::doctor {
namespace {

using status::Member;

// An agent's first report follows its first probe.
constexpr auto kTimeToReport = 30s;

std::string logs_of(std::string_view name_space, std::string_view pod) {
  return fmt::format("`kubectl -n {} logs {} -c patroni-hush`", name_space, pod);
}

Issues reporting(const Facts& facts) {
  if (!facts.members) return {unknown(facts.members.error().message)};
  Issues issues;
  for (const PatroniPod& pod : facts.pods) {
    const JsonView running = pod.agent()["state"]["running"];
    if (!pod.has_agent || !running.exists()) continue;
    const std::string fix = "The cause is in " + logs_command(pod.summary, kSidecar) + ".";
    const auto member = std::ranges::find(*facts.members, pod.name, &Member::qualified_name);
    if (member == facts.members->end() || !member->is_about(pod.summary)) {
      const bool young = facts.now - running["startedAt"].time().value_or(status::WallTime()) < kTimeToReport;
      issues.push_back(
          {young ? Verdict::warning : Verdict::failure, pod.name, "The agent has published no report.", fix});
    } else if (!member->readable) {
      issues.push_back({Verdict::failure, pod.name, "The report cannot be read.",
                        "If it was edited, the next heartbeat mends it. If the agent is newer than this "
                        "program, upgrade this program."});
    } else if (member->stale(facts.now) && pod.summary.ready) {  // Otherwise its node may be down.
      issues.push_back({Verdict::failure, pod.name,
                        "The last report is " + terminal::duration(member->age(facts.now)) + " old.", fix});
    }
  }
  return issues;
}

Issues gated(const Reports& reports) {
  Issues issues;
  for (const auto& [name, member] : reports) {
    if (member.reason == "untrusted") {
      issues.push_back(
          {Verdict::failure, name,
           "Patroni does not trust the agent's certificate, so the agent only relays and the "
           "cluster churns.",
           "Take `kubernetes.cacert` out of Patroni's configuration, and then re-create the pods. "
           "If it has to stay, opt them out."});
    }
    if (member.reason != "bypassed") continue;
    issues.push_back({Verdict::failure, name, "Patroni bypasses the agent, so its whole cluster churns.",
                      fmt::format("Restart Patroni with `patroni-hush rollout -n {}`, which switches over "
                                  "first if it is the primary.",
                                  member.name_space)});
  }
  return issues;
}

Issue blocked_path(const Member& member, const std::string& peer, const Facts& facts) {
  const std::string name = member.qualified_name();
  const auto own = std::ranges::find(facts.pods, name, &PatroniPod::name);
  const auto other = std::ranges::find(facts.pods, member.name_space + "/" + peer, &PatroniPod::name);
  const bool known = other != facts.pods.end();
  if (std::ranges::count(facts.leaving, member.name_space + "/" + peer, &PatroniPod::name) > 0) {
    return {Verdict::warning, name, "Cannot reach the agent of " + peer + ", whose pod is being deleted.",
            "If that lasts, check the pod's node."};
  }
  if (known && !other->summary.ready) {
    return {Verdict::warning, name, "Cannot reach the agent of " + peer + ", whose pod is not Ready.",
            "Bring that pod back. If its Patroni is down too, the other members soon stop waiting for it."};
  }
  if (known && !other->has_agent) {
    return {Verdict::warning, name, "The peer " + peer + " has no agent.",
            "Give it one with " + rollout_command(*other) + "."};
  }
  const std::int64_t port = peer_port(known ? other->view() : own->view());
  Issue issue{
      Verdict::failure, name,
      fmt::format("{} the agent of {} on port {}.",
                  member.reason == "peer_timeout" ? "Gets no answer in time from" : "Cannot reach", peer,
                  port),
      fmt::format("Allow TCP port {} between the cluster's pods, both ways. If the path is open, see {}.",
                  port, logs_of(member.name_space, peer))};
  const auto network = facts.networks.find(member.name_space);
  if (!known || network == facts.networks.end() || !network->second) return issue;
  for (const Issue& closed : closed_peer_port(*network->second, own->view(), other->view())) {
    issue.problem += " " + closed.problem;
    issue.fix = closed.fix;
    issue.manifests.insert(issue.manifests.end(), closed.manifests.begin(), closed.manifests.end());
  }
  return issue;
}

bool is_switched_off(std::string_view reason) {
  return reason == "observe" || reason == "off";
}

Issue refusal(const Member& member, const Reports& reports) {
  static const std::map<std::string_view, std::string_view> kVerdicts{
      {"not_showing", "its Patroni would not see them"},
      {"mismatch", "it sees another version of this pod"},
      {"unknown_version", "it speaks another version of the protocol"}};
  const std::string& peer = member.reason_peer;
  const auto theirs = reports.find(member.name_space + "/" + peer);
  const std::string reason = theirs == reports.end() ? "" : theirs->second.reason;
  const bool explained = !reason.empty() && !reason.starts_with("peer_");
  std::string problem = "The peer " + peer + " refuses positions";
  if (!member.reason_verdict.empty()) problem += " with the verdict " + member.reason_verdict;
  if (const auto words = kVerdicts.find(member.reason_verdict); words != kVerdicts.end())
    problem.append(": ").append(words->second);
  return {is_switched_off(reason) ? Verdict::warning : Verdict::failure, member.qualified_name(),
          problem + (explained ? " (" + reason + ")." : "."),
          explained ? "This ends when " + peer + " is hushed."
                    : "The cause is in " + logs_of(member.name_space, peer) + "."};
}

Issues linked(const Reports& reports, const Facts& facts) {
  Issues issues;
  for (const auto& [name, member] : reports) {
    const std::string& peer = member.reason_peer;
    const auto theirs = reports.find(member.name_space + "/" + peer);
    if (member.reason == "peer_no_agent") {
      issues.push_back({Verdict::failure, name,
                        "The peer " + peer + " has no agent, so positions must go through the pods.",
                        fmt::format("Give it one with `patroni-hush rollout -n {}`. A cluster falls quiet "
                                    "only once every member has one.",
                                    member.name_space)});
    } else if (member.reason == "peer_refused") {
      issues.push_back(refusal(member, reports));
    } else if (theirs != reports.end() && theirs->second.mode == "off") {
      issues.push_back({Verdict::warning, name, "The agent of " + peer + " is switched off.",
                        "This ends when " + peer + " is hushed."});
    } else if (!peer.empty()) {
      issues.push_back(blocked_path(member, peer, facts));
    }
  }
  return issues;
}

Issues absorbing(const Reports& reports) {
  Issues issues;
  for (const auto& [name, member] : reports) {
    if (!member.is_switching_off() &&
        (member.hushed || member.reason == "bypassed" || member.reason == "untrusted" ||
         member.reason == "other_store" || member.reason.starts_with("peer_")))
      continue;
    const std::string logs = logs_of(member.name_space, member.name);
    if (member.is_switching_off()) {
      issues.push_back(
          {Verdict::failure, name, std::string(status::kSwitchingOffRemark),
           "The agent waits until lists work at the API server's real address. The cause is in " + logs +
               "."});
    } else if (is_switched_off(member.reason)) {
      const std::string where = member.mode_source.empty()
                                    ? ". The pod's annotation patroni-hush/mode comes first, then hush.mode "
                                      "in Patroni's configuration, then the chart's value."
                                    : " in " + mode_source_in_words(member) + ".";
      issues.push_back({Verdict::warning, name,
                        "The agent is in " + member.reason + " mode, so its whole cluster churns.",
                        "When you are ready, set the mode to hush" + where});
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
    return is_switched_off(own->second.reason) ||
           (peer != reports.end() && is_switched_off(peer->second.reason));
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
  if (facts.pods.empty()) return {};
  const Reports reports = believable_reports(facts);
  std::vector<Check> checks{{"pods-ready", "The members' pods are Ready", ready_members(facts, reports)}};
  if (std::ranges::none_of(facts.pods, &PatroniPod::has_agent)) return checks;
  if (std::ranges::any_of(facts.pods, [](const PatroniPod& pod) {
        return status::container_of(pod.view(), kSpare).exists();
      })) {
    checks.push_back({"spares", "The spares are running", running_spares(facts, reports)});
  }
  Issues images = current_images(facts, reports);
  if (!facts.image.empty() || !images.empty())
    checks.push_back({"images", "The agents run the current image", std::move(images)});
  checks.push_back(
      {"network-policies", "No NetworkPolicy of ours cuts a database off", harmless_policies(facts)});
  checks.push_back({"reports", "The agents publish their reports", reporting(facts)});
  // With no report to go by, these would pass for no reason.
  if (!reports.empty()) {
    checks.push_back({"gate", "Patroni goes through its agent", gated(reports)});
    const auto all = [&](std::string_view reason) {
      return std::ranges::all_of(reports, [&](const auto& each) { return each.second.reason == reason; });
    };
    if (!all("off")) {
      checks.push_back({"peers",
                        all("observe") ? "The agents can reach each other" : "The agents exchange positions",
                        linked(reports, facts)});
    }
    checks.push_back({"settings", "The agents' settings are valid", valid_settings(reports)});
    checks.push_back({"hushed", "Nothing else keeps an agent from absorbing", absorbing(reports)});
  }
  add_slice_check(checks, facts);
  const std::string length =
      facts.churn
          ? " (watched for " +
                terminal::duration(std::chrono::round<std::chrono::seconds>(facts.churn->watched)) + ")"
          : "";
  checks.push_back({"quiet", "Pods with an agent are quiet" + length, quiet(reports, facts)});
  return checks;
}

}  // namespace hush::doctor
