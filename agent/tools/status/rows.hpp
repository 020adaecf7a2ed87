#pragma once

#include "tools/snapshot/assess.hpp"

// What `status` says of each member.
namespace hush::status {

struct Row {
  std::string name_space;
  std::string cluster;
  std::string name;
  std::string role;
  std::string state;
  std::optional<std::int64_t> timeline;
  std::string replication;  // of a standby that runs
  bool synchronous = false;
  std::optional<snapshot::Lag> lag;
  std::optional<snapshot::Pod> pod;

  // Its own, or a blank one. Where the pod shows a reason not to be hushed that no agent can report, such as
  // "agent_down", that reason stands in it.
  snapshot::Report report;
  std::chrono::seconds age{};
  bool stale = false;

  std::vector<std::string> remarks;
  bool problem = false;

  // It stands for a report whose pod is gone, and is no member.
  bool is_leftover() const { return report.reason == "pod_gone"; }
};

// By namespace, cluster and name.
std::vector<Row> rows_of(const snapshot::Snapshot& snapshot, snapshot::WallTime now);

}  // namespace hush::status
