#include "tools/rollout/manifests.hpp"

#include <boost/json/value_from.hpp>
#include <fmt/chrono.h>

#include "base/json_edit.hpp"
#include "base/names.hpp"

namespace hush::rollout {
namespace {

json::value text_or_null(std::string_view text) {
  return text.empty() ? json::value() : json::value(text);
}

}  // namespace

void copy_fields(JsonView from, json::value& to, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (from[key].exists()) set(to, key, from[key].copy());
  }
}

std::string micro_time(WallTime time) {
  return fmt::format("{:%FT%T}.000000Z", fmt::gmtime(std::chrono::system_clock::to_time_t(time)));
}

json::value eviction_of(const std::string& name, const std::string& uid) {
  json::value eviction = {{"apiVersion", "policy/v1"}, {"kind", "Eviction"}};
  set(ensure_object(eviction, {"metadata"}), "name", json::string(name));
  // Not its version too: without the agent that changes every loop.
  set(ensure_object(eviction, {"deleteOptions", "preconditions"}), "uid", json::string(uid));
  return eviction;
}

json::value image_patch(const Member& member, const Step& step, bool restarts, WallTime now) {
  json::value patch = json::object{};
  set(ensure_object(patch, {"metadata"}), "uid", json::string(step.uid));
  json::value& annotations = ensure_object(patch, {"metadata", "annotations"});
  set(annotations, kRestartingAnnotation,
      text_or_null(restarts ? our_container(member, step.container)->id : ""));
  set(annotations, kRestartingSinceAnnotation, text_or_null(restarts ? micro_time(now) : ""));
  // It named the image that the pod was made with.
  set(annotations, kRequestedImageAnnotation, nullptr);
  json::array containers = one({{"name", step.container}, {"image", step.image}});
  // That one runs again only after a reboot of the node, when the old image may be gone.
  if (step.container == kSidecar) containers.push_back({{"name", kWait}, {"image", step.image}});
  set(ensure_object(patch, {"spec"}), "initContainers", containers);
  return patch;
}

json::value switchover_request(const Cluster& cluster, const std::string& candidate) {
  const Identity& identity = cluster.identity;
  json::value metadata = {{"name", identity.name + "-failover"},
                          {"resourceVersion", text_or_null(cluster.switchover.resource_version)},
                          {"labels", json::value_from(identity.labels)}};
  // With the leader's name it is a switchover, which Patroni refuses if another member leads by then.
  json::value& annotations = ensure_object(metadata, {"annotations"});
  set(annotations, "leader", text_or_null(candidate.empty() ? "" : cluster.leader()->name));
  set(annotations, "member", text_or_null(candidate));
  return {{"apiVersion", "v1"},
          {"kind", identity.store == "endpoints" ? "Endpoints" : "ConfigMap"},
          {"metadata", metadata}};
}

json::value event_about(const Identity& identity, const Step& step, bool failed, std::string_view message,
                        WallTime now) {
  // In the order of the actions.
  constexpr std::array kEventReasons{"RolloutUpgrade", "RolloutReplace", "RolloutSwitchover",
                                     "RolloutSettings"};
  const json::value pod = {{"apiVersion", "v1"},
                           {"kind", "Pod"},
                           {"namespace", identity.name_space},
                           {"name", step.member},
                           {"uid", step.uid}};
  return {{"metadata", json::object{{"generateName", step.member + "-rollout-"}}},
          {"involvedObject", pod},
          {"source", json::object{{"component", kSidecar}}},
          {"type", failed ? "Warning" : "Normal"},
          {"reason", failed ? "RolloutFailed" : kEventReasons.at(static_cast<std::size_t>(step.action))},
          {"message", message},
          {"count", 1},
          {"firstTimestamp", micro_time(now)},
          {"lastTimestamp", micro_time(now)}};
}

json::value delete_unchanged(JsonView object) {
  json::value options = json::object{};
  copy_fields(object["metadata"], ensure_object(options, {"preconditions"}), {"uid", "resourceVersion"});
  return options;
}

}  // namespace hush::rollout
