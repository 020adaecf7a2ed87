#include <gtest/gtest.h>

#include "base/documents/documents.hpp"
#include "base/names.hpp"
#include "injector/inject/container.hpp"
#include "injector/inject/inject.hpp"

namespace hush::inject {
namespace {

json::value parsed(std::string_view text) {
  return read_documents(text).at(0);
}

json::value with_sidecars(const json::value& pod, std::string_view settings = "") {
  const Config config = parse_config(settings, *parse_authority("10.96.0.1:443"));
  const json::value once = inject(pod, config, Stage::manifest).pod;
  EXPECT_EQ(inject(once, config, Stage::admission).pod, once);
  return once;
}

json::value plain_pod(const std::string& resources = "{}") {
  return parsed("spec: {containers: [{name: patroni, image: patroni, resources: " + resources + "}]}");
}

const json::array& sidecars(const json::value& pod) {
  return pod.at("spec").at("initContainers").as_array();
}

TEST(Spare, StartsJustBeforeTheAgentWithItsImageAndUserButNoSecret) {
  const json::value pod = with_sidecars(plain_pod(), "{postgres: secret/mon, metricsPort: 7000}");
  ASSERT_EQ(sidecars(pod).size(), 3U);
  const json::value& spare = sidecars(pod).at(0);
  const json::value& agent = sidecars(pod).at(1);
  EXPECT_EQ(JsonView(spare)["name"].text(), kSpare);
  EXPECT_EQ(spare.at("args"), parsed("[spare, --injected]"));
  for (const auto* key : {"image", "restartPolicy", "securityContext"})
    EXPECT_EQ(spare.at(key), agent.at(key));
  EXPECT_FALSE(JsonView(spare)["env"].exists());
  EXPECT_EQ(spare.at("volumeMounts").as_array().size(), 2U);
  EXPECT_EQ(mount_at(spare, kStateDir).copy(), mount_at(agent, kStateDir).copy());
  EXPECT_EQ(mount_at(spare, kStandardAccountDir)["name"].text(), "patroni-hush-pod");
}

TEST(Spare, KeepsTheQosClassWithResourcesOfItsOwn) {
  const auto resources = [](const std::string& patroni) {
    const auto pod =
        with_sidecars(plain_pod(patroni), "spare: {resources: {limits: {cpu: 50m, memory: 32Mi}}}");
    return sidecars(pod).at(0).at("resources");
  };
  EXPECT_EQ(resources("{}"), parsed("{}"));
  EXPECT_EQ(resources("{limits: {cpu: 1, memory: 1Gi}}"),
            parsed("{requests: {cpu: 50m, memory: 32Mi}, limits: {cpu: 50m, memory: 32Mi}}"));
}

TEST(Spare, IsLeftOutByTheConfigurationOrAnAnnotationWhichOutweighsIt) {
  EXPECT_EQ(sidecars(with_sidecars(plain_pod(), "spare: {enabled: false}")).size(), 2U);

  json::value pod = with_sidecars(plain_pod());
  overlay(pod, parsed("metadata: {annotations: {patroni-hush/spare: 'false'}}"));
  pod = with_sidecars(pod);
  EXPECT_EQ(sidecars(pod).size(), 2U);
  overlay(pod, parsed("metadata: {annotations: {patroni-hush/spare: 'true'}}"));
  EXPECT_EQ(sidecars(with_sidecars(pod, "spare: {enabled: false}")).size(), 3U);
}

TEST(Wait, IsAnOrdinaryInitContainerAfterTheSidecars) {
  const json::value pod = with_sidecars(plain_pod(), "metricsPort: 7000");
  const JsonView wait = sidecars(pod).back();
  EXPECT_EQ(wait["name"].text(), kWait);
  EXPECT_EQ(literal_variable(wait, "HUSH_METRICS_LISTEN"), ":7000");
  EXPECT_FALSE(wait["restartPolicy"].exists());
  EXPECT_FALSE(JsonView(keep_as_sidecars(pod))["spec"]["initContainers"]
                   .find("name", kWait)["restartPolicy"]
                   .exists());
  for (const JsonView container : sidecars(pod))
    EXPECT_FALSE(container["startupProbe"].exists() || container["lifecycle"].exists());
}

TEST(Wait, AddsNothingToWhatThePodNeeds) {
  const auto resources = [](const std::string& patroni) {
    return sidecars(with_sidecars(plain_pod(patroni))).back().at("resources");
  };
  EXPECT_EQ(resources("{}"), parsed("{}"));
  EXPECT_EQ(resources("{limits: {cpu: 1, memory: 1Gi}}"),
            parsed("{requests: {cpu: 75m, memory: 64Mi}, limits: {cpu: 75m, memory: 64Mi}}"));
  EXPECT_EQ(resources("{requests: {cpu: 1}}"), parsed("{requests: {cpu: 10m}}"));
  EXPECT_EQ(resources("{requests: {cpu: 1m, memory: 40Mi}}"),
            parsed("{requests: {cpu: 1m, memory: 32Mi}, limits: {memory: 128Mi}}"));
}

}  // namespace
}  // namespace hush::inject
