#pragma once

#include "base/json.hpp"
#include "tools/snapshot/member.hpp"

namespace hush::snapshot {

// The kinds of object in which agents publish, and the label that they all carry.
struct ReportStore {
  std::string_view group_version;
  std::string_view resource;
};
inline constexpr std::array<ReportStore, 2> kReportStores{
    {{"coordination.k8s.io/v1", "leases"}, {"v1", "configmaps"}}};
inline constexpr const char* kReportSelector = "app.kubernetes.io/managed-by=patroni-hush";

// From a Lease or a ConfigMap. Nothing if the object is not an agent's `<pod>-hush`.
std::optional<Report> parse_report(JsonView object);

}  // namespace hush::snapshot
