#include "sidecar/publish/object.hpp"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <fmt/chrono.h>
#include <google/protobuf/util/json_util.h>

#include "base/names.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "kube/client.hpp"
#include "member_status.pb.h"
#include "sidecar/sandbox/landlock.hpp"

namespace hush::publish {

using boost::json::array;
using boost::json::object;

std::string status_json(const reporting::MemberReport& report, const Owner& owner, Duration heartbeat,
                        WallTime now) {
  const auto& sample = report.sample;
  v1::MemberStatus status;
  status.set_format_version(kFormatVersion);
  status.set_cluster(report.cluster);
  status.set_member(owner.pod_name);
  status.set_role(sample.role);
  status.set_state(sample.state);
  if (sample.timeline) status.set_timeline(*sample.timeline);
  if (sample.current) status.set_current_lsn(sample.current->offset);
  if (sample.received) status.set_receive_lsn(sample.received->offset);
  if (sample.replayed) status.set_replay_lsn(sample.replayed->offset);
  if (report.lag) {
    status.set_lag_bytes(report.lag->bytes.count);
    status.set_lag_seconds(static_cast<std::uint32_t>(report.lag->time / 1s));
  }
  status.set_agent_version(std::string(hush::version()));
  status.set_landlock_abi(sandbox::landlock_abi());
  status.set_hushed(!report.not_hushed);
  if (report.not_hushed) {
    status.set_reason(std::string(name(report.not_hushed->reason)));
    status.set_reason_peer(report.not_hushed->peer);
    status.set_reason_verdict(std::string(report.not_hushed->verdict));
  }
  const auto& condition = report.condition;
  status.set_mode(std::string(name(condition.mode)));
  status.set_mode_source(std::string(condition.mode_source));
  for (const auto& complaint : condition.ignored_settings) status.add_ignored_settings(printable(complaint));
  status.set_spare(std::string(name(condition.spare)));
  for (const auto& peer : condition.absent_peers) status.add_absent_peers(peer);
  status.set_lag_threshold_bytes(condition.lag_threshold.count);
  status.set_postgres_refusal(printable(condition.postgres_refusal));
  status.mutable_reported_at()->set_seconds(std::chrono::system_clock::to_time_t(now));
  status.set_heartbeat_seconds(static_cast<std::uint32_t>(heartbeat / 1s));

  google::protobuf::util::JsonPrintOptions options;
  options.always_print_primitive_fields = true;  // so that "hushed" is there when it is false
  std::string json;
  if (const auto printed = google::protobuf::util::MessageToJsonString(status, &json, options);
      !printed.ok()) {
    throw Failure("the status has no JSON form: " + printed.ToString());
  }
  return json;
}

Write make_write(Store store, const reporting::MemberReport& report, const Owner& owner, Duration heartbeat,
                 WallTime now) {
  const auto name = report_name(owner.pod_name);
  const auto status = status_json(report, owner, heartbeat, now);
  // None of the pod's labels: Patroni's selector, which always has the scope label, must not match.
  object metadata{
      {"name", name},
      {"labels", object{{kManagedByLabel, kSidecar}}},
      {"ownerReferences",
       array{
           object{{"apiVersion", "v1"}, {"kind", "Pod"}, {"name", owner.pod_name}, {"uid", owner.pod_uid}}}}};

  const bool lease = store == Store::lease;
  const std::string_view api_version = lease ? "coordination.k8s.io/v1" : "v1";
  object body{{"apiVersion", api_version}, {"kind", lease ? "Lease" : "ConfigMap"}};
  if (lease) {
    metadata["annotations"] = object{{"patroni-hush/status", status}};
    const auto time = fmt::format("{:%FT%T}.000000Z", fmt::gmtime(std::chrono::system_clock::to_time_t(now)));
    body["spec"] = object{{"holderIdentity", owner.pod_name},
                          {"renewTime", time},
                          {"leaseDurationSeconds", 3 * heartbeat / 1s}};
  } else {
    body["data"] = object{{"status", status}};
  }
  body["metadata"] = metadata;
  auto apply = boost::json::serialize(body);
  metadata["managedFields"] = array(1, object());
  body["metadata"] = std::move(metadata);
  return {kube::path(api_version, owner.name_space, lease ? "leases" : "configmaps", name),
          boost::json::serialize(body), std::move(apply)};
}

}  // namespace hush::publish
