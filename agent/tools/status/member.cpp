#include "tools/status/member.hpp"

#include <algorithm>

#include <google/protobuf/util/json_util.h>

#include "base/names.hpp"
#include "member_status.pb.h"

namespace hush::status {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t kFormatVersion = 1;

}  // namespace

std::chrono::seconds Member::age(WallTime now) const {
  return std::max(std::chrono::floor<std::chrono::seconds>(now - reported_at), 0s);
}

// The margin covers the heartbeat's jitter, a retry, and clocks that differ a little.
bool Member::stale(WallTime now) const {
  return readable && age(now) > heartbeat * 3 / 2 + 10s;
}

bool Member::is_about(const PodSummary& current) const {
  if (!current.has_agent) return false;
  // A pod that is deleted with orphan propagation, as by Zalando's operator, takes its name off the report.
  return owner_uid.empty() ? !readable || reported_at >= current.created : owner_uid == current.uid;
}

std::optional<Member> read_member(JsonView object) {
  const std::string name = object.name();
  if (!name.ends_with(kReportSuffix)) return std::nullopt;
  Member member{.name_space = object.namespace_name(),
                .name = name.substr(0, name.size() - kReportSuffix.size()),
                .owner_uid = object["metadata"]["ownerReferences"].find("kind", "Pod")["uid"].str()};

  const JsonView in_config_map = object["data"]["status"];
  const std::string text =
      (in_config_map.exists() ? in_config_map : object.annotation("patroni-hush/status")).str();
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  v1::MemberStatus status;
  if (!google::protobuf::util::JsonStringToMessage(text, &status, options).ok() ||
      status.format_version() != kFormatVersion) {
    return member;
  }

  member.readable = true;
  if (!status.member().empty()) member.name = status.member();
  member.cluster = status.cluster();
  member.role = status.role();
  member.state = status.state();
  if (status.has_timeline()) member.timeline = status.timeline();
  if (status.has_lag_bytes()) member.lag_bytes = status.lag_bytes();
  if (status.has_lag_seconds()) member.lag_seconds = status.lag_seconds();
  member.agent_version = status.agent_version();
  member.hushed = status.hushed();
  member.reason = status.reason();
  member.reason_peer = status.reason_peer();
  member.reported_at = wall_time(status.reported_at().seconds());
  member.heartbeat = std::chrono::seconds(status.heartbeat_seconds());
  member.reason_verdict = status.reason_verdict();
  member.mode = status.mode();
  member.mode_source = status.mode_source();
  member.ignored_settings.assign(status.ignored_settings().begin(), status.ignored_settings().end());
  member.spare = status.spare();
  member.absent_peers.assign(status.absent_peers().begin(), status.absent_peers().end());
  return member;
}

std::set<std::string> absent_members(const std::vector<Member>& reports, WallTime now) {
  std::set<std::string> absent;
  for (const Member& report : reports) {
    if (report.stale(now)) continue;
    for (const std::string& peer : report.absent_peers) absent.insert(report.name_space + "/" + peer);
  }
  return absent;
}

}  // namespace hush::status
