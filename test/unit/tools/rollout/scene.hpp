#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/json_edit.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "tools/rollout/steps.hpp"

// A healthy cluster, led by db-0, that tests then damage.
namespace hush::rollout {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;
using ServerState = database::Server::State;

inline constexpr WallTime kNoon{std::chrono::seconds(1'767'268'800)};
inline constexpr WallTime kLongAgo = kNoon - 24h;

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

// An empty image means no agent.
inline json::value manifest_with(std::string_view image, bool spare = true) {
  json::value pod = parse_json(R"({"spec": {"nodeName": "node",
      "containers": [{"name": "patroni", "image": "patroni", "volumeMounts": [{"name": "data", "mountPath": "/pg"}]}],
      "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}})");
  if (image.empty()) return pod;
  annotate(pod, kStampAnnotation, "1");
  annotate(pod, kSettingsAnnotation, "{}");
  if (spare) put(pod, "/spec/initContainers/0", {{"name", kSpare}, {"image", image}});
  ensure_list(pod.at("spec"), "initContainers").push_back({{"name", kSidecar}, {"image", image}});
  return pod;
}

inline Pod pod_with(const std::string& name, std::string_view image, bool spare = true) {
  const auto running = [&](std::string_view container) {
    return Container{.name = std::string(container),
                     .image = std::string(image),
                     .id = std::string(container),
                     .ready = true,
                     .running_since = kLongAgo};
  };
  Pod pod{
      .name_space = "ns", .name = name, .uid = name, .created = kLongAgo, .node = "node", .ip = "ip-" + name};
  pod.stateful_set = "db";
  pod.ready = pod.ready_but_for_us = true;
  pod.patroni = running("patroni");
  if (image.empty()) return pod;
  pod.annotations = {{std::string(kStampAnnotation), "1"}, {std::string(kSettingsAnnotation), "{}"}};
  pod.agent = running(kSidecar);
  if (spare) pod.spare = running(kSpare);
  return pod;
}

inline snapshot::Report report(std::string reason) {
  return {.readable = true,
          .state = "running",
          .reason = std::move(reason),
          .reported_at = kNoon,
          .heartbeat = 60s};
}

struct Scene {
  Scene(std::string_view present, std::string_view wanted, int size = 3, bool spare = true) {
    cluster.identity = {.name_space = "ns", .scope = "db", .name = "db", .store = "endpoints"};
    cluster.read_at = kNoon;
    cluster.lock =
        snapshot::Lock{.holder = "db-0", .acquired = kLongAgo, .renewed = kNoon, .position = Lsn{1000}};
    for (int i = 0; i < size; ++i) {
      const std::string name = fmt::format("db-{}", i);
      Member member{.name = name, .pod = pod_with(name, present, spare)};
      member.set = {.name = "db", .ordinal = i};
      member.noted = {.role = i == 0 ? "primary" : "replica",
                      .state = "running",
                      .replication_state = "streaming",
                      .timeline = 1,
                      .version = {4, 1, 6},
                      .received = Lsn{1000}};
      cluster.details[name] = {{.state = ServerState::ready, .answer = database::Answer()},
                               {Storage::Fate::kept}};
      admissions[name] = {.opted_in = !wanted.empty(),
                          .concerned = !wanted.empty() || !present.empty(),
                          .manifests = {manifest_with(present, spare), {}, manifest_with(wanted, spare)}};
      cluster.members.push_back(std::move(member));
    }
    goal.limits.removing = wanted.empty();
  }

  Member& member(std::size_t number) { return cluster.members.at(number); }
  Pod& pod(std::size_t number) { return *member(number).pod; }
  snapshot::PatroniStatus& status(std::size_t number) { return *member(number).noted; }
  Details& details(std::size_t number) { return cluster.details.at(member(number).name); }
  database::Answer& database(std::size_t number) { return *details(number).server.answer; }
  Admission& admission(std::size_t number) { return admissions.at(member(number).name); }
  json::value& next_pod(std::size_t number) { return admission(number).manifests.next; }

  void make_synchronous(std::vector<std::string> standbys) {
    cluster.config.synchronous = true;
    cluster.sync = {"db-0", std::move(standbys)};
  }
  void make_stuck(std::size_t number, std::string_view name = kSidecar) {
    Container& container = name == kSpare ? *pod(number).spare : *pod(number).agent;
    container = {
        .name = container.name, .image = container.image, .fault = "CrashLoopBackOff", .stuck = true};
    pod(number).ready = false;
  }
  // Every member answers on the REST API.
  void answer() {
    for (Member& each : cluster.members) {
      each.answer = *each.noted;
      if (&each != cluster.leader()) each.answer->replayed = each.answer->received;
    }
  }
  void forbid_exec() {
    for (auto& [name, each] : cluster.details) each.server = {.why_no_answer = "forbidden"};
  }

  [[nodiscard]] Plan plan() const { return make_plan(cluster, admissions, goal); }
  [[nodiscard]] std::string obstacle() const { return plan().obstacle ? why_skipped(plan()) : ""; }
  [[nodiscard]] std::vector<std::string> steps() const { return described(plan().steps); }
  static std::vector<std::string> described(const std::vector<Step>& steps) {
    std::vector<std::string> lines;
    lines.reserve(steps.size());
    for (const Step& step : steps) lines.push_back(describe(step));
    return lines;
  }

  Cluster cluster;
  Admissions admissions;
  Goal goal;
};

}  // namespace hush::rollout
