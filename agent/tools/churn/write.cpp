#include "tools/churn/write.hpp"

#include <algorithm>
#include <array>

#include "base/names.hpp"
#include "model/absorb.hpp"
#include "tools/snapshot/objects.hpp"
#include "tools/snapshot/patroni.hpp"

namespace hush::churn {
namespace {

// What Patroni's leader writes with each renewal, and the lock of older Go controllers.
constexpr std::array<std::string_view, 5> kLockAnnotations{"renewTime", "optime", "slots", "retain_slots",
                                                           "control-plane.alpha.kubernetes.io/leader"};

bool is_renewal(const Change& change) {
  return to_string(change.path) == "spec.renewTime" ||
         std::ranges::find(kLockAnnotations, annotation_of(change.path)) != kLockAnnotations.end();
}

bool renews(const Change& change) {
  return change.path.back().name == "renewTime";
}

// By the agent's own rule, as if Patroni had sent this through the gate.
bool would_be_absorbed(JsonView before, JsonView after) {
  const model::PodWrite write{
      .plain_merge = true, .own_token = true, .patch = {.status = after.annotation("status").str()}};
  const model::Pod pod{.status = before.annotation("status").str()};
  return !model::why_no_candidate(write, pod, *pod.status);
}

// Agents drop managedFields, so their writes name no manager.
bool is_agents_report(JsonView object, const Writer& writer) {
  return object.name().ends_with(kReportSuffix) && object.label(kManagedByLabel).text() == kSidecar &&
         writer.manager == kUnknownManager;
}

Nature nature_of(JsonView before, JsonView after, const Write& write) {
  const auto& changes = write.changes;
  if (changes.empty()) return Nature::other;
  if (is_agents_report(after, write.writer)) return Nature::report;
  const auto in_annotation = [](const Change& change) { return !annotation_of(change.path).empty(); };
  if (snapshot::is_mirrored_slice(after) && (holds_lock(before) || holds_lock(after)) &&
      std::ranges::any_of(changes, renews) && std::ranges::all_of(changes, in_annotation))
    return Nature::mirrored_lock;
  if (std::ranges::any_of(changes, renews) && std::ranges::all_of(changes, is_renewal))
    return Nature::renewal;
  const auto in_member_status = [](const Change& change) { return annotation_of(change.path) == "status"; };
  if (!snapshot::noted_status(after) || std::ranges::none_of(changes, in_member_status)) return Nature::other;
  const bool nothing_else = std::ranges::all_of(changes, in_member_status);
  return nothing_else && would_be_absorbed(before, after) ? Nature::position : Nature::member_status;
}

}  // namespace

bool holds_lock(JsonView object) {
  return object.annotation("acquireTime").exists() && object.annotation("renewTime").exists();
}

Write describe_write(const boost::json::value& before, const boost::json::value& after) {
  Write write{.changes = diff(before, after)};
  write.writer = find_writer(before, after, write.changes);
  write.nature = nature_of(before, after, write);
  return write;
}

}  // namespace hush::churn
