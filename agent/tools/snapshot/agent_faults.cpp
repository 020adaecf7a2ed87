#include <fmt/core.h>

#include "base/names.hpp"
#include "tools/snapshot/faults.hpp"
#include "tools/terminal/human.hpp"

namespace hush::snapshot {
namespace {

using enum Fault;
using enum Severity;

// An agent's first report follows its first probe.
constexpr auto kTimeToReport = 30s;
constexpr std::uint32_t kFullLandlock = 6;

Finding about(const std::string& object, Fault fault, Severity severity, std::string text) {
  return {.fault = fault, .severity = severity, .text = std::move(text), .object = object};
}

Found peer_fault(const Cluster& cluster, const Report& report) {
  static const Labels kVerdicts{{"not_showing", ": its Patroni would not see them"},
                                {"mismatch", ": it sees another version of this pod"},
                                {"unknown_version", ": it speaks another version of the protocol"}};
  const std::string& name = report.reason_peer;
  const Member* peer = cluster.find(name);
  if (name.empty()) return std::nullopt;
  if (peer == nullptr)
    return about(name, peer_no_member, warning,
                 "The agent takes " + name + " for a peer, though it is no member, so the cluster churns.");
  if (report.reason == "peer_no_agent" || (peer->pod && !peer->has_agent())) {
    return about(name, peer_no_agent, report.reason == "observe" ? warning : failure,
                 "The peer " + name + " has no agent, so positions must go through the pods.");
  }
  if (report.reason == "peer_refused") {
    return about(
        name, peer_refused, failure,
        fmt::format("The peer {} refuses positions{}.", name, value_of(kVerdicts, report.reason_verdict)));
  }
  const bool late = report.reason == "peer_timeout";
  return about(
      name, peer_unreachable, failure,
      (late ? "Gets no answer in time from the agent of " : "Cannot reach the agent of ") + name + ".");
}

Found hush_fault(const Report& report) {
  const std::string& reason = report.reason;
  const auto own = [](Fault fault, Severity severity, const std::string& text) {
    return about(std::string(kSidecar), fault, severity, text);
  };
  if (report.is_switching_off()) {
    return own(switching_off, failure,
               "The switch to off is not complete: Patroni may still go through our containers.");
  }
  if (report.hushed || reason == "other_store" || reason.starts_with("peer_")) return std::nullopt;
  if (reason == "observe" || reason == "relay" || reason == "off")
    return own(switched_off, warning, "The agent is in " + reason + " mode, so its whole cluster churns.");
  if (reason == "untrusted") {
    return own(
        untrusted, failure,
        "Patroni does not trust the agent's certificate, so the agent only relays and the cluster churns.");
  }
  if (reason == "bypassed")
    return own(bypassed, failure, "Patroni bypasses the agent, so its whole cluster churns.");
  if (reason == "starting") return own(not_hushed, warning, "Patroni has not listed its pods yet.");
  if (reason == "mirror_down")
    return own(not_hushed, failure, "The agent cannot list and watch its cluster's pods.");
  return own(not_hushed, failure, "The member is not hushed (" + reason + ").");
}

}  // namespace

Found sidecar_fault(const Cluster& cluster, const Member& member, const Container& container) {
  const bool is_spare = container.name == kSpare;
  const std::string title = is_spare ? "The spare's" : "The agent's";
  const auto found = [&](Fault fault, Severity severity, const std::string& text) {
    return about(container.name, fault, severity, title + text);
  };
  if (container.is_init)
    return found(not_a_sidecar, failure,
                 " container has lost `restartPolicy: Always`, so Patroni cannot start.");
  if (container.fault.find("Image") != std::string::npos)
    return found(sidecar_down, failure,
                 " image " + container.image + " cannot be pulled (" + container.fault + ").");
  if (container.fault == "Completed")
    return found(sidecar_down, failure,
                 " container was stopped, and has not started with the image " + container.image + ".");
  if (!container.fault.empty())
    return found(sidecar_down, failure, " container is not running (" + container.fault + ").");
  if (!container.running_since) return found(sidecar_starting, warning, " container has not started.");
  if (Found fault = restart_fault(sidecar_restarts, container, title, cluster.read_at)) return fault;
  const Report* report = cluster.believed_report(member);
  if (is_spare && report != nullptr && report->mode != "off" && report->spare == "down")
    return found(spare_silent, failure, " container runs, but does not answer the agent.");
  return std::nullopt;
}

std::vector<Finding> agent_faults(const Cluster& cluster, const Member& member) {
  const Container& agent = *member.pod->agent;
  const auto own = [&](Fault fault, Severity severity, const std::string& text) {
    return about(agent.name, fault, severity, text);
  };
  if (!member.report) {
    const bool is_new = cluster.read_at < *agent.running_since + kTimeToReport;
    return {own(no_report, is_new ? warning : failure, "The agent has published no report.")};
  }
  const Report& report = *member.report;
  if (!report.readable) return {own(unreadable_report, failure, "The agent's report cannot be read.")};
  if (report.stale(cluster.read_at)) {
    return {own(no_report, failure,
                "The agent's last report is " + terminal::duration(report.age(cluster.read_at)) + " old.")};
  }

  std::vector<Finding> findings;
  if (Found fault = hush_fault(report)) findings.push_back(*fault);
  if (Found fault = peer_fault(cluster, report)) findings.push_back(*fault);
  for (const std::string& setting : report.ignored_settings)
    findings.push_back(own(ignored_setting, warning, "The agent is " + setting + "."));
  if (!report.postgres_refusal.empty())
    findings.push_back(own(login_refused, warning,
                           "PostgreSQL refuses the agent's login (" + report.postgres_refusal + ")."));
  if (report.landlock_abi == 0) {
    findings.push_back(
        own(unconfined, remark, "The sidecars are not confined, because the node has no Landlock."));
  } else if (report.landlock_abi.value_or(kFullLandlock) < kFullLandlock) {
    findings.push_back(
        own(unconfined, remark,
            fmt::format("The node has version {} of Landlock, so the sidecars are confined only in part. "
                        "From version {} (Linux 6.12) they also cannot signal other processes.",
                        *report.landlock_abi, kFullLandlock)));
  }
  return findings;
}

}  // namespace hush::snapshot
