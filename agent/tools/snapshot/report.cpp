#include "tools/snapshot/report.hpp"

#include <google/protobuf/util/json_util.h>

#include "base/names.hpp"
#include "member_status.pb.h"

namespace hush::snapshot {

std::optional<Report> parse_report(JsonView object) {
  constexpr std::uint32_t kFormatVersion = 1;
  const std::string name = object.name();
  if (!name.ends_with(kReportSuffix)) return std::nullopt;
  Report report{.name_space = object.namespace_name(),
                .name = name.substr(0, name.size() - kReportSuffix.size()),
                .owner_uid = object["metadata"]["ownerReferences"].find("kind", "Pod")["uid"].str()};

  const JsonView in_config_map = object["data"]["status"];
  const std::string text =
      (in_config_map.exists() ? in_config_map : object.annotation("patroni-hush/status")).str();
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  v1::MemberStatus status;
  report.readable = google::protobuf::util::JsonStringToMessage(text, &status, options).ok() &&
                    status.format_version() == kFormatVersion;
  if (!report.readable) return report;

  report.cluster = status.cluster();
  report.role = status.role();
  report.state = status.state();
  if (status.has_timeline()) report.timeline = status.timeline();
  if (status.has_lag_bytes()) report.lag = Bytes{status.lag_bytes()};
  if (status.has_lag_seconds()) report.lag_seconds = status.lag_seconds();
  if (status.lag_threshold_bytes() > 0) report.lag_threshold = Bytes{status.lag_threshold_bytes()};
  if (status.has_landlock_abi()) report.landlock_abi = status.landlock_abi();
  report.postgres_refusal = status.postgres_refusal();
  report.agent_version = status.agent_version();
  report.hushed = status.hushed();
  report.reason = status.reason();
  report.reason_peer = status.reason_peer();
  report.reason_verdict = status.reason_verdict();
  report.reported_at = wall_time(status.reported_at().seconds());
  report.heartbeat = std::chrono::seconds(status.heartbeat_seconds());
  report.mode = status.mode();
  report.mode_source = status.mode_source();
  report.spare = status.spare();
  report.ignored_settings.assign(status.ignored_settings().begin(), status.ignored_settings().end());
  report.absent_peers.assign(status.absent_peers().begin(), status.absent_peers().end());
  return report;
}

}  // namespace hush::snapshot
