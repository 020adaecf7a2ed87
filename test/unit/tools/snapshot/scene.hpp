#pragma once

#include <map>

#include <boost/json/serialize.hpp>
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/json_edit.hpp"
#include "tools/doctor/facts.hpp"
#include "tools/snapshot/discover.hpp"
#include "tools/snapshot/patroni.hpp"
#include "tools/snapshot/report.hpp"

namespace hush::snapshot {

inline constexpr WallTime kNow{2h};
inline constexpr std::string_view kCrashing =
    R"({"state":{"running":null,"waiting":{"reason":"CrashLoopBackOff"}},"ready":false})";

// A cluster "pg" of three members that are well and hushed, as the API server and Patroni show it. Each edit
// lays a JSON text over one object, and null stands for "absent".
class Scene {
 public:
  Scene() {
    for (int i = 0; i < 3; ++i) add_member(i);
  }

  void pod(int i, std::string_view edit) { apply(pods_[i], edit); }
  void container(int i, std::string_view name, std::string_view edit) {
    json::array& list =
        ensure_list(pods_[i].at("status"), name == "patroni" ? "containerStatuses" : "initContainerStatuses");
    apply(*find_item(list, "name", name), edit);
  }
  void unready(int i, std::string_view reason = "ContainersNotReady") {
    pod(i, fmt::format(R"({{"status":{{"conditions":[{{"type":"Ready","status":"False","reason":"{}"}}]}}}})",
                       reason));
  }
  // In the annotation, and on the REST API.
  void patroni(int i, std::string_view edit) {
    apply(noted_[i], edit);
    apply(answers_[i], edit);
  }
  void rest(int i, std::string_view edit) { apply(answers_[i], edit); }
  void silence(int i) { answers_[i] = nullptr; }
  void ask_nobody() { asks_ = false; }
  void report(int i, std::string_view edit) { apply(reports_[i], edit); }
  void unhush(int i, std::string_view reason, std::string_view peer = "") {
    report(i, fmt::format(R"({{"hushed":false,"reason":"{}","reasonPeer":"{}"}})", reason, peer));
  }
  void lock(std::string_view edit) { apply(lock_.at("metadata").at("annotations"), edit); }
  void config(std::string_view edit) { apply(config_, edit); }
  void synchronous_standby(std::string_view name) { sync_standby_ = name; }
  void service(std::string_view selector, const std::vector<std::string>& served = {"pg-0"}) {
    services_.push_back({.name = "pg-rw", .selector = to_labels(parse_json(selector)), .served = served});
  }
  void service(Service whole) { services_.push_back(std::move(whole)); }
  void remove_pod(int i) { pods_.erase(i); }
  // As `kubectl debug --copy-to` makes one, with all that it can keep.
  void copy_pod(int i, std::string_view edit = "{}") {
    pods_[9] = pods_[i];
    noted_[9] = noted_[i];
    pod(9,
        R"({"metadata":{"name":"debug","uid":"d","ownerReferences":[],"creationTimestamp":"1970-01-01T01:00:00Z"},
               "status":{"podIP":"10.0.0.99"}})");
    pod(9, edit);
  }
  void forget_status(int i) { noted_.erase(i); }

  doctor::Facts facts() const {
    doctor::Facts facts{.version = "v1.34.3", .now = kNow};
    Objects objects;
    for (auto [i, pod] : pods_) {
      if (noted_.contains(i))
        set(ensure_object(pod, {"metadata", "annotations"}), "status",
            json::string(json::serialize(noted_.at(i))));
      objects.pods.emplace_back(facts.manifests[JsonView(pod)["metadata"]["uid"].str()] = pod);
    }
    for (const auto& [i, report] : reports_) {
      const json::value lease{{"metadata",
                               {{"name", fmt::format("pg-{}-hush", i)},
                                {"namespace", "db"},
                                {"annotations", {{"patroni-hush/status", json::serialize(report)}}}}}};
      objects.reports.push_back(parse_report(lease).value());
    }
    const json::value config = key("pg-config", {{"initialize", "1"}, {"config", json::serialize(config_)}});
    const json::value sync = key("pg-sync", {{"leader", "pg-0"}, {"sync_standby", sync_standby_}});
    objects.endpoints = {lock_, config, sync};
    objects.stateful_sets = {facts.manifests["set"] = set_};
    discover(objects, built_in_presets(), kNow, facts.snapshot);

    Cluster& cluster = facts.snapshot.clusters.back();
    cluster.services = services_;
    for (Member& member : cluster.members) {
      if (!asks_ || !member.pod || !member.pod->patroni.running_since) continue;
      const json::value& answer = answers_.at(member.name.back() - '0');
      member.silent = answer.is_null();
      if (!member.silent) member.answer = parse_status(answer);
    }
    facts.namespaces.emplace("db", parse_json(R"({"metadata":{"labels":{"patroni-hush/inject":"true"}}})"));
    facts.networks.emplace("db", doctor::Network());
    return facts;
  }

 private:
  static void apply(json::value& target, std::string_view edit) {
    const json::value update = parse_json(edit);
    ASSERT_TRUE(update.is_object()) << edit;
    overlay(target, update);
  }

  static json::value key(std::string_view name, const json::object& annotations) {
    json::value object = parse_json(R"({"metadata":{"namespace":"db","labels":{"cluster-name":"pg"}},
                                        "subsets":[{"addresses":[{"ip":"10.0.0.0"}]}]})");
    set(object.at("metadata"), "name", name);
    set(object.at("metadata"), "annotations", annotations);
    return object;
  }

  void add_member(int i) {
    const std::string role = i == 0 ? "primary" : "replica";
    const std::string runs = R"("ready":true,"state":{"running":{"startedAt":"1970-01-01T00:00:00Z"}})";
    pods_[i] = parse_json(fmt::format(R"({{
        "metadata":{{"namespace":"db","name":"pg-{0}","uid":"{0}",
                    "labels":{{"cluster-name":"pg","role":"{1}","patroni-hush/agent":"true"}},
                    "ownerReferences":[{{"apiVersion":"apps/v1","kind":"StatefulSet","name":"pg","controller":true}}]}},
        "spec":{{"containers":[{{"name":"patroni"}}],"initContainers":[
            {{"name":"patroni-hush-spare","image":"hush:1","restartPolicy":"Always"}},
            {{"name":"patroni-hush","image":"hush:1","restartPolicy":"Always"}}]}},
        "status":{{"podIP":"10.0.0.{0}","conditions":[{{"type":"Ready","status":"True"}}],
                  "containerStatuses":[{{"name":"patroni",{2}}}],
                  "initContainerStatuses":[{{"name":"patroni-hush-spare",{2}}},{{"name":"patroni-hush",{2}}}]}}}})",
                                      i, role, runs));
    noted_[i] = {{"api_url", fmt::format("http://10.0.0.{}:8008/patroni", i)},
                 {"role", role},
                 {"state", "running"},
                 {"timeline", 1},
                 {"version", "4.1.0"},
                 {"replication_state", i == 0 ? "" : "streaming"}};
    answers_[i] = noted_[i];
    rest(i, i == 0 ? R"({"xlog":{"location":104857600}})"
                   : R"({"xlog":{"received_location":104857600,"replayed_location":104857600}})");
    reports_[i] = {{"formatVersion", 1},
                   {"cluster", "pg"},
                   {"role", role},
                   {"state", "running"},
                   {"hushed", true},
                   {"lagBytes", "0"},
                   {"mode", "hush"},
                   {"modeSource", "flag"},
                   {"spare", "up"},
                   {"heartbeatSeconds", 120},
                   {"reportedAt", "1970-01-01T01:59:00Z"}};
  }

  std::map<int, json::value> pods_, noted_, answers_, reports_;
  json::value lock_ =
      key("pg", {{"leader", "pg-0"}, {"ttl", "30"}, {"renewTime", "1970-01-01T01:59:55.5+00:00"}});
  json::value config_ = json::object();
  json::value set_ =
      parse_json(R"({"metadata":{"namespace":"db","name":"pg","uid":"set"},"status":{"replicas":3},
      "spec":{"replicas":3,"template":{"metadata":{"labels":{"cluster-name":"pg"}},"spec":{"containers":[{"name":"patroni"}]}}}})");
  std::string sync_standby_;
  std::vector<Service> services_;
  bool asks_ = true;
};

}  // namespace hush::snapshot
