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

std::optional<Member> read_member(JsonView object) {
  const std::string name = object.name();
  if (!name.ends_with(kReportSuffix)) return std::nullopt;
  Member member{.name_space = object.namespace_name(),
                .name = name.substr(0, name.size() - kReportSuffix.size())};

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
  return member;
}

}  // namespace hush::status
