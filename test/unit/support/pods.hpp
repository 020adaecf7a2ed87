#pragma once

#include <optional>
#include <string>

#include <fmt/core.h>

#include "model/pod.hpp"

// Pods, statuses and patches in the forms that the API server and Patroni send.
namespace hush::test {

inline std::string json_string(std::string_view text) {
  std::string escaped = "\"";
  for (const char c : text) escaped.append(c == '"' || c == '\\' ? "\\" : "").push_back(c);
  return escaped + "\"";
}

inline std::string status_at(std::uint64_t position, std::string_view role = "replica", int timeline = 1) {
  return fmt::format(R"({{"state":"running","role":"{}","xlog_location":{},"timeline":{}}})", role, position,
                     timeline);
}

struct PodSpec {
  std::string name = "db-0";
  std::uint64_t version = 1;
  std::optional<std::string> status;
  std::string uid = "uid";
  std::string labels = R"("cluster-name":"db","role":"replica")";
  bool agent = false;  // whose key is "key-<uid>", unless another is given
  bool ready = true;
  bool terminating = false;
  std::uint16_t port = 9548;
  std::optional<std::string> key;
};

inline std::string pod_json(const PodSpec& spec) {
  std::string annotations = spec.status ? "\"status\":" + json_string(*spec.status) : "";
  if (spec.agent) {
    annotations += fmt::format(R"({}"patroni-hush/peer":{})", spec.status ? "," : "",
                               json_string(fmt::format(R"({{"port":{},"fingerprint":"{}"}})", spec.port,
                                                       spec.key.value_or("key-" + spec.uid))));
  }
  return fmt::format(
      R"({{"metadata":{{"name":"{}","uid":"{}","resourceVersion":"{}",{}"labels":{{{}}},"annotations":{{{}}}}},)"
      R"("status":{{"phase":"Running","podIP":"127.0.0.1","conditions":[{{"type":"Ready","status":"{}"}}]}}}})",
      spec.name, spec.uid, spec.version,
      spec.terminating ? R"("deletionTimestamp":"2027-01-01T00:00:00Z",)" : "", spec.labels, annotations,
      spec.ready ? "True" : "False");
}

inline model::Pod pod(const PodSpec& spec) {
  return *model::parse_pod(pod_json(spec));
}

inline std::string patch_json(std::string_view status, std::string_view labels = R"("role":"replica")") {
  return fmt::format(
      R"({{"metadata": {{"namespace": "ns", "name": "db-0", "labels": {{{}}}, "annotations": {{"status": {}}}}}}})",
      labels, json_string(status));
}

}  // namespace hush::test
