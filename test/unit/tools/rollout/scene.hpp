#pragma once

#include <string>
#include <vector>

#include <boost/json/serialize.hpp>
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/json_edit.hpp"
#include "base/text.hpp"
#include "tools/rollout/plan.hpp"

// A healthy cluster, led by db-0, that tests then damage.
namespace hush::rollout {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

inline constexpr status::WallTime kNoon{std::chrono::seconds(1'767'268'800)};
inline constexpr const char* kJustNow = "2026-01-01T11:59:50Z";

// Sets what a path such as "/spec/volumes/0" names, and makes the way to it.
inline void put(json::value& document, std::string_view pointer, const json::value& value) {
  json::value* place = &document;
  for (const std::string_view part : split(pointer.substr(1), '/')) {
    if (const auto index = parse_integer<std::size_t>(part)) {
      json::array& items = place->is_array() ? place->get_array() : place->emplace_array();
      items.resize(std::max(items.size(), *index + 1));
      place = &items[*index];
    } else {
      place = &(place->is_object() ? place->get_object() : place->emplace_object())[part];
    }
  }
  *place = value;
}

inline void annotate(json::value& object, std::string_view key, std::string_view value) {
  set(ensure_object(object, {"metadata", "annotations"}), key, value);
}

inline json::value pod_with(std::string_view image, bool spare = true) {
  json::value pod = parse_json(R"({
    "metadata": {"creationTimestamp": "2025-01-01T00:00:00Z", "labels": {"controller-revision-hash": "r1"}},
    "spec": {"nodeName": "node",
      "containers": [{"name": "patroni", "image": "patroni", "volumeMounts": [{"name": "data", "mountPath": "/pg"}]}],
      "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]},
    "status": {"conditions": [{"type": "Ready", "status": "True"}],
      "containerStatuses": [{"name": "patroni", "ready": true, "state": {"running": {}}}]}})");
  if (!image.empty()) annotate(pod, kStampAnnotation, "1");
  for (const std::string_view name : {"patroni-hush-spare", "patroni-hush"}) {
    if (image.empty() || (!spare && name.ends_with("spare"))) continue;
    ensure_list(pod.at("spec"), "initContainers").push_back({{"name", name}, {"image", image}});
    ensure_list(pod.at("status"), "initContainerStatuses")
        .push_back({{"name", name},
                    {"ready", true},
                    {"containerID", name},
                    {"state", json::object{{"running", json::object{}}}}});
  }
  return pod;
}

inline status::Member report(std::string reason, std::uint64_t lag = 0) {
  return {.readable = true,
          .lag_bytes = lag,
          .reason = std::move(reason),
          .reported_at = kNoon,
          .heartbeat = 60s};
}

struct Scene {
  // An empty image means no agent.
  Scene(std::string_view present, std::string_view wanted, int size = 3, bool spare = true) {
    cluster.identity = {.name_space = "ns", .scope = "db", .name = "db", .store = "endpoints"};
    cluster.lock = parse_json(R"({"metadata": {"annotations": {"leader": "db-0", "optime": "1000"}}})");
    for (int i = 0; i < size; ++i) {
      Member member{.name = fmt::format("db-{}", i), .pod = pod_with(present, spare)};
      put(member.pod, "/metadata/uid", json::string(member.name));
      member.local = {.container = "patroni", .preset = "patroni", .complete = true};
      put(member.local.settings, "/postgresql/data_dir", "/pg/data");
      member.stateful_set = parse_json(R"({"metadata": {"name": "db"}, "status": {"updateRevision": "r1"}})");
      member.status = {{"state", "running"},    {"role", i == 0 ? "primary" : "replica"},
                       {"timeline", 1},         {"version", "4.1.5"},
                       {"xlog_location", 1000}, {"replication_state", "streaming"}};
      admissions[member.name] = {.opted_in = !wanted.empty(), .pod = pod_with(wanted, spare)};
      cluster.members.push_back(std::move(member));
    }
    goal.limits.removing = wanted.empty();
  }

  Member& member(std::size_t number) { return cluster.members.at(number); }
  void note_in_lock(std::string_view key, std::string_view value) {
    put(cluster.lock, fmt::format("/metadata/annotations/{}", key), json::string(value));
  }
  void make_synchronous(std::string_view standbys) {
    put(cluster.config, "/synchronous_mode", true);
    put(cluster.sync, "/metadata/annotations", {{"leader", "db-0"}, {"sync_standby", standbys}});
  }
  // `container` is 0 for the spare, and 1 for the agent.
  void make_stuck(std::size_t number, int container) {
    put(member(number).pod, fmt::format("/status/initContainerStatuses/{}/state", container),
        parse_json(R"({"waiting": {"reason": "CrashLoopBackOff"}})"));
    put(member(number).pod, "/status/conditions/0/status", "False");
  }
  void put_data_on(std::size_t number, std::string_view source) {
    put(member(number).pod, "/spec/volumes/0", parse_json(fmt::format(R"({{"name": "data", {}}})", source)));
  }
  // Every member answers on the REST API, with the position 1000.
  void answer() {
    for (Member& each : cluster.members) {
      each.answer = each.status;
      put(each.answer, "/xlog",
          &each == cluster.leader() ? json::object{{"location", 1000}}
                                    : json::object{{"received_location", 1000}, {"replayed_location", 1000}});
    }
  }

  [[nodiscard]] Plan plan() const { return make_plan(cluster, admissions, goal, kNoon); }
  [[nodiscard]] std::vector<std::string> steps() const {
    std::vector<std::string> lines;
    for (const Step& step : plan().steps) lines.push_back(describe(step));
    return lines;
  }

  Cluster cluster;
  Admissions admissions;
  Goal goal;
};

}  // namespace hush::rollout
