#include "tools/rollout/manifests.hpp"

#include <boost/json/value_from.hpp>
#include <fmt/chrono.h>

#include "base/json_edit.hpp"
#include "base/names.hpp"
#include "tools/rollout/injection.hpp"

namespace hush::rollout {
namespace {

std::string micro_time(status::WallTime time) {
  return fmt::format("{:%FT%T}.000000Z", fmt::gmtime(std::chrono::system_clock::to_time_t(time)));
}

json::value text_or_null(std::string_view text) {
  return text.empty() ? json::value() : json::value(text);
}

}  // namespace

void copy_fields(JsonView from, json::value& to, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (from[key].exists()) set(to, key, from[key].copy());
  }
}

json::value owned_by_lock(JsonView lease) {
  return {{"apiVersion", "coordination.k8s.io/v1"},
          {"kind", "Lease"},
          {"name", lease.name()},
          {"uid", lease["metadata"]["uid"].text()}};
}

json::value eviction_of(JsonView pod) {
  json::value eviction = {{"apiVersion", "policy/v1"}, {"kind", "Eviction"}};
  set(ensure_object(eviction, {"metadata"}), "name", json::string(pod.name()));
  // Not its version too: without the agent that changes every loop.
  set(ensure_object(eviction, {"deleteOptions", "preconditions"}), "uid", pod["metadata"]["uid"].text());
  return eviction;
}

json::value image_patch(JsonView pod, const std::string& container, const std::string& image, bool restarts,
                        status::WallTime now) {
  json::value patch = json::object{};
  set(ensure_object(patch, {"metadata"}), "uid", pod["metadata"]["uid"].text());
  set(ensure_object(patch, {"metadata", "annotations"}), kRestartingAnnotation,
      text_or_null(restarts ? our_container_status(pod, container)["containerID"].text() : ""));
  set(ensure_object(patch, {"metadata", "annotations"}), kRestartingSinceAnnotation,
      text_or_null(restarts ? micro_time(now) : ""));
  // It named the image that the pod was made with.
  set(ensure_object(patch, {"metadata", "annotations"}), kRequestedImageAnnotation, nullptr);
  set(ensure_object(patch, {"spec"}), "initContainers", one({{"name", container}, {"image", image}}));
  return patch;
}

json::value switchover_request(const Cluster& cluster, const std::string& candidate) {
  const Identity& identity = cluster.identity;
  json::value metadata = {{"name", identity.name + "-failover"},
                          {"labels", json::value_from(identity.labels)}};
  copy_fields(JsonView(cluster.failover)["metadata"], metadata, {"resourceVersion"});
  // With the leader's name it is a switchover, which Patroni refuses if another member leads by then.
  json::value& annotations = ensure_object(metadata, {"annotations"});
  set(annotations, "leader", text_or_null(candidate.empty() ? "" : cluster.leader()->name));
  set(annotations, "member", text_or_null(candidate));
  return {{"apiVersion", "v1"},
          {"kind", identity.store == "endpoints" ? "Endpoints" : "ConfigMap"},
          {"metadata", metadata}};
}

json::value lock_lease(const std::string& name, const std::string& holder, Duration length,
                       status::WallTime now, JsonView earlier) {
  json::value metadata = json::object{{"name", name}};
  copy_fields(earlier["metadata"], metadata, {"resourceVersion"});
  const json::value spec = {
      {"holderIdentity", holder}, {"leaseDurationSeconds", length / 1s}, {"renewTime", micro_time(now)}};
  return {
      {"apiVersion", "coordination.k8s.io/v1"}, {"kind", "Lease"}, {"metadata", metadata}, {"spec", spec}};
}

json::value lock_renewal(const std::string& holder, status::WallTime now) {
  return json::array{{{"op", "test"}, {"path", "/spec/holderIdentity"}, {"value", holder}},
                     {{"op", "replace"}, {"path", "/spec/renewTime"}, {"value", micro_time(now)}}};
}

json::value delete_unchanged(JsonView object) {
  json::value options = json::object{};
  copy_fields(object["metadata"], ensure_object(options, {"preconditions"}), {"uid", "resourceVersion"});
  return options;
}

}  // namespace hush::rollout
