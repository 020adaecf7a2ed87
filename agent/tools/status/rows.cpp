#include "tools/status/rows.hpp"

#include <algorithm>
#include <tuple>

namespace hush::status {
namespace {

using snapshot::Cluster;
using snapshot::Fault;
using snapshot::Finding;
using snapshot::Report;
using snapshot::Severity;

Row row_from(const Report& report, snapshot::WallTime now) {
  return {.name_space = report.name_space,
          .cluster = report.cluster,
          .name = report.name,
          .role = report.role,
          .state = report.state,
          .timeline = report.timeline,
          .report = report,
          .age = report.age(now),
          .stale = report.stale(now)};
}

void overrule(Report& report, std::string_view reason) {
  report.hushed = false;
  report.reason = reason;
  report.reason_peer = report.reason_verdict = "";
}

bool is_unhushed(const Row& row) {
  return row.stale || (!row.report.hushed && row.report.reason != "other_store");
}

std::string_view reason_in_pod(const Cluster& cluster, const snapshot::Member& member) {
  if (!member.pod) return "no_pod";
  if (!member.has_agent()) return "no_agent";
  if (!member.pod->agent->fault.empty()) return "agent_down";
  if (cluster.is_absent(member)) return "absent";
  return member.report ? "" : "no_report";
}

// The column HUSHED has the reasons, and the node's kernel is `doctor`'s concern.
bool is_worth_a_line(const Finding& finding) {
  const Fault fault = finding.fault;
  return !finding.secondary && (area_of(fault) != snapshot::Area::agent || fault == Fault::switching_off ||
                                fault == Fault::ignored_setting || fault == Fault::login_refused);
}

Row row_from(const Cluster& cluster, const snapshot::Member& member, const std::vector<Finding>& findings) {
  Row row = row_from(member.report.value_or(Report()), cluster.read_at);
  row.name_space = cluster.identity.name_space;
  row.name = member.name;
  row.pod = member.pod;
  if (cluster.lock || row.cluster.empty()) row.cluster = cluster.identity.scope;
  if (const auto reason = reason_in_pod(cluster, member); !reason.empty()) overrule(row.report, reason);

  const snapshot::PatroniStatus& status = member.status();
  if (!status.state.empty()) std::tie(row.role, row.timeline) = std::tie(status.role, status.timeline);
  row.state = member.pod && !member.pod->patroni.fault.empty() ? "down" : cluster.state(member);
  const Report* report = cluster.believed_report(member);
  if (row.state == "running" && !member.answer && report != nullptr) row.state = report->state;
  if (row.state == "running" && row.role == "primary") {
    row.lag.emplace();
  } else if (row.state == "running") {
    const auto streams = cluster.streams(member);
    row.replication = status.replication_state;
    if (row.replication.empty() && streams) row.replication = *streams ? "streaming" : "not streaming";
    if (row.replication.empty() && member.noted) row.replication = "unknown";
    row.synchronous = cluster.is_synchronous_standby(member);
    if (const auto lag = cluster.lag(member)) row.lag = *lag;
  }

  row.problem = is_unhushed(row);
  for (const Finding& each : findings) {
    if (!is_worth_a_line(each) || (!each.member.empty() && each.member != member.name)) continue;
    row.remarks.push_back(each.text);
    row.problem = row.problem || each.severity == Severity::warning || each.severity == Severity::failure;
  }
  return row;
}

// Where the pods may not be read, a report counts as left behind once it has lost its owner and is stale.
Row row_without_pod(const Report& report, bool pods_were_read, snapshot::WallTime now) {
  Row row = row_from(report, now);
  if (pods_were_read || (report.owner_uid.empty() && row.stale)) {
    overrule(row.report, "pod_gone");
    row.remarks = {"The pod is gone, and this report was left behind."};
  } else if (report.lag) {
    row.lag = {.replay = *report.lag, .tolerance = report.lag_threshold};
  }
  for (const std::string& setting : report.ignored_settings)
    row.remarks.push_back("The agent is " + setting + ".");
  row.problem = is_unhushed(row) || !row.remarks.empty() || row.state != "running" ||
                report.spare == "down" || report.lag > snapshot::Criteria().max_lag;
  return row;
}

}  // namespace

std::vector<Row> rows_of(const snapshot::Snapshot& snapshot, snapshot::WallTime now) {
  std::vector<Row> rows;
  for (const Cluster& cluster : snapshot.clusters) {
    const std::vector<Finding> findings = assess(cluster);
    for (const snapshot::Member& member : cluster.members) {
      if (member.selected) rows.push_back(row_from(cluster, member, findings));
    }
  }
  for (const Report& report : snapshot.orphans)
    rows.push_back(row_without_pod(report, !snapshot.unread.contains("pods"), now));
  std::ranges::sort(rows, {}, [](const Row& row) { return std::tie(row.name_space, row.cluster, row.name); });
  return rows;
}

}  // namespace hush::status
