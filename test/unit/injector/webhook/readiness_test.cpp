#include "injector/webhook/readiness.hpp"

#include <gtest/gtest.h>

#include "base/documents/documents.hpp"

namespace hush::webhook {
namespace {

json::value parsed(std::string_view text) {
  return read_documents(text).at(0);
}

// As the kubelet reports it while only the agent is down.
json::value reported(std::string_view changes = "{}") {
  json::value pod = parsed(R"(
    spec:
      initContainers:
        - {name: setup}
        - {name: mesh, restartPolicy: Always}
        - {name: patroni-hush-spare, restartPolicy: Always}
        - {name: patroni-hush, restartPolicy: Always}
        - {name: patroni-hush-wait}
      containers: [{name: patroni}, {name: exporter}]
    status:
      conditions:
        - {type: Ready, status: 'False', reason: ContainersNotReady, message: m, lastTransitionTime: now}
        - {type: ContainersReady, status: 'False', reason: ContainersNotReady, lastTransitionTime: now}
        - {type: open, status: 'True'}
        - {type: closed, status: 'False'}
      initContainerStatuses:
        - {name: mesh, ready: true}
        - {name: patroni-hush-spare, ready: true}
        - {name: patroni-hush, ready: false}
      containerStatuses: [{name: patroni, ready: true}, {name: exporter, ready: true}])");
  overlay(pod, parsed(changes));
  return pod;
}

json::value was_ready() {
  return parsed(R"(status: {conditions: [{type: Ready, status: 'True', lastTransitionTime: earlier},
      {type: ContainersReady, status: 'True', lastTransitionTime: earlier}]})");
}

TEST(Readiness, OurSidecarsDoNotCountAndTheirStatusesStayTrue) {
  for (const char* changes : {"{}", "spec: {readinessGates: [{conditionType: open}]}",
                              "status: {initContainerStatuses: [{name: mesh, ready: true}]}"}) {
    json::value expected = reported(changes);
    for (const std::size_t index : {0U, 1U})
      expected.at("status").at("conditions").at(index) = was_ready().at("status").at("conditions").at(index);
    EXPECT_EQ(ready_without_us(reported(changes), was_ready()), expected) << changes;
    EXPECT_EQ(ready_without_us(reported(changes), expected), expected) << "the kubelet's next attempt";
  }
}

TEST(Readiness, EveryOtherCauseStands) {
  const std::vector<std::pair<std::string, json::value>> causes = {
      {"/status/containerStatuses/0/ready", false},    {"/status/containerStatuses/1/ready", false},
      {"/status/containerStatuses/1/name", "another"}, {"/status/initContainerStatuses/0/ready", false},
      {"/status/initContainerStatuses/2/ready", true}, {"/status/conditions/0/reason", nullptr},
      {"/status/conditions/0/reason", "PodFailed"},    {"/metadata/deletionTimestamp", "now"}};
  for (const auto& [where, value] : causes) {
    json::value pod = reported("metadata: {deletionTimestamp: null}");
    pod.at_pointer(where) = value;
    EXPECT_EQ(ready_without_us(pod, was_ready()), pod) << where;
  }
}

TEST(Readiness, AGateThatIsClosedOrUnsetStands) {
  for (const std::string gate : {"closed", "unset"}) {
    const json::value pod =
        ready_without_us(reported("spec: {readinessGates: [{conditionType: " + gate + "}]}"), was_ready());
    EXPECT_EQ(
        pod.at_pointer("/status/conditions/0"),
        parsed("{type: Ready, status: 'False', reason: ReadinessGatesNotReady, lastTransitionTime: now}"));
    EXPECT_EQ(pod.at_pointer("/status/conditions/1/status"), "True");
  }
}

TEST(Readiness, OnlyTheKubeletsNewsUndoWhatWasStoredWhileTheWebhookWasDown) {
  json::value pod = reported();
  pod.at("status").at("conditions").as_array().push_back(parsed("{type: DisruptionTarget, status: 'True'}"));
  EXPECT_EQ(ready_without_us(pod, reported()), pod);
  set(pod.at_pointer("/status/initContainerStatuses/2"), "restartCount", 1);
  EXPECT_EQ(ready_without_us(pod, reported()).at_pointer("/status/conditions/0/status"), "True");
}

}  // namespace
}  // namespace hush::webhook
