#include "injector/webhook/review.hpp"

#include <boost/json/serialize.hpp>
#include <gtest/gtest.h>

#include "base/base64.hpp"
#include "base/documents/documents.hpp"
#include "injector/webhook/json_patch.hpp"

namespace hush::webhook {
namespace {

json::value yaml(std::string_view text) {
  return read_documents(text).at(0);
}

Result<Review> review_text(std::string_view body) {
  return review(body, inject::parse_config("", *inject::parse_authority("10.96.0.1:443")));
}

Review review_with(std::string_view changes) {
  json::value message = yaml(R"(
    apiVersion: admission.k8s.io/v1
    request:
      uid: u1
      operation: CREATE
      namespace: db
      kind: {kind: Pod}
      object:
        metadata: {generateName: db-}
        spec:
          volumes: [{name: token, projected: {}}]
          containers:
            - name: patroni
              env: [{name: PASSWORD, value: hunter2}]
              volumeMounts: [{name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}])");
  overlay(message.at("request"), yaml(changes));
  return *review_text(json::serialize(message));
}

json::value response(const Review& done) {
  return read_json(done.reply).at("response");
}

TEST(Review, PatchesANewPodWithoutRepeatingItsSecrets) {
  const Review done = review_with("{}");
  EXPECT_EQ(done.pod, "db/db-");
  EXPECT_EQ(done.preset, "patroni");
  const std::string patch = *decode_base64(JsonView(response(done))["patch"].text());
  EXPECT_NE(patch.find("/spec/initContainers"), std::string::npos);
  EXPECT_EQ(patch.find("hunter2"), std::string::npos);
}

TEST(Review, AllowsAllElseUntouched) {
  for (const char* changes :
       {"operation: UPDATE", "kind: {kind: StatefulSet}", "subResource: eviction", "object: null",
        "object: {metadata: {annotations: {patroni-hush/inject: 'false'}}}"}) {
    EXPECT_EQ(response(review_with(changes)), yaml("{uid: u1, allowed: true}")) << changes;
  }
}

TEST(Review, AllowsASkippedPodWithAWarning) {
  for (const char* changes :
       {"object: {spec: {hostNetwork: true}}", "object: {metadata: 7}", "object: text"}) {
    const json::value reply = response(review_with(changes));
    EXPECT_EQ(reply.at("allowed"), true) << changes;
    EXPECT_EQ(JsonView(reply)["warnings"].items().size(), 1U) << changes;
  }
}

TEST(Review, ARepairOnlyMakesOurContainersSidecarsAgain) {
  const json::value message = yaml(R"(
    apiVersion: admission.k8s.io/v1
    request:
      {uid: u1, operation: CREATE, kind: {kind: Pod}, object: {spec: {initContainers: [{name: a}, {name: patroni-hush}]}}})");
  const json::value reply = response(*review_repair(json::serialize(message)));
  EXPECT_EQ(yaml(*decode_base64(JsonView(reply)["patch"].text())),
            yaml("[{op: add, path: /spec/initContainers/1/restartPolicy, value: Always}]"));
}

TEST(Review, RefusesOnlyADryRunThatAsksForAPreview) {
  const std::string asks = "object: {metadata: {annotations: {patroni-hush/preview: 'true'}}}";
  EXPECT_EQ(response(review_with(asks)).at("allowed"), true);
  EXPECT_EQ(response(review_with("dryRun: true")).at("allowed"), true);

  const json::value reply = response(review_with("{dryRun: true, " + asks + "}"));
  EXPECT_EQ(reply.at("allowed"), false);
  const std::string_view message = JsonView(reply)["status"]["message"].text();
  const std::string pod = *decode_base64(message.substr(std::string_view("preview:").size()));
  EXPECT_NE(pod.find("patroni-hush/stamp"), std::string::npos);
  EXPECT_EQ(pod.find("hunter2"), std::string::npos);
}

TEST(Review, RefusesABodyOfTooManyValuesBeforeParsingIt) {
  EXPECT_EQ(review_text(std::string(300'000, ',')).error().message,
            "the review holds more than 250000 values");
}

TEST(Review, FailsForWhatIsNoReview) {
  for (const char* body :
       {"", "{", "[]", "{}", R"({"apiVersion": "admission.k8s.io/v1beta1", "request": {"uid": "u"}})"}) {
    EXPECT_FALSE(review_text(body)) << body;
  }
}

TEST(JsonPatch, NamesOnlyWhatDiffers) {
  const json::value before = yaml("{same: 1, gone: 1, grown: [a], shrunk: [a, b]}");
  const json::value after = yaml("{same: 1, grown: [b, c], shrunk: [a], a/b~: 2}");
  EXPECT_EQ(json::value(json_patch(before, after)), yaml(R"(
    - {op: remove, path: /gone}
    - {op: replace, path: /grown/0, value: b}
    - {op: add, path: /grown/-, value: c}
    - {op: replace, path: /shrunk, value: [a]}
    - {op: add, path: /a~1b~0, value: 2})"));
}

}  // namespace
}  // namespace hush::webhook
