#include "support/injection.hpp"

namespace hush::inject {
namespace {

constexpr std::string_view kGuaranteed = "25m/25m 32Mi/32Mi, 75m/75m 64Mi/64Mi";

// Each sidecar's "request/limit" of CPU and of memory. Without `limits`, the LimitRanges are not known.
std::string sizes(const std::string& resources, const std::string& limits, std::string_view changes = "{}",
                  std::string_view given = "") {
  Config settings = config(given);
  settings.limit_ranges.reset();
  if (!limits.empty()) settings.limit_ranges.emplace(1, yaml("spec: {limits: [" + limits + "]}"));
  const json::value before = pod("patroni", changes, "resources: " + resources);
  if (const auto skip = inject(before, settings, Stage::manifest).skipped) return std::string(skip->label());
  const json::value after = injected(before, settings);
  std::string text;
  for (const JsonView container : JsonView(after)["spec"]["initContainers"].items()) {
    if (!is_our_sidecar(container)) continue;
    text += text.empty() ? "" : ",";
    for (const std::string_view name : {"cpu", "memory"})
      text += ' ' + container["resources"]["requests"][name].str() + '/' +
              container["resources"]["limits"][name].str();
  }
  return text.substr(1);
}

std::string twice(const std::string& text) {
  return text + ", " + text;
}

TEST(Resources, FitTheLimitRanges) {
  const std::string burstable = "{requests: {cpu: 500m, memory: 1Gi}, limits: {cpu: 1, memory: 1Gi}}";
  const Pairs cases = {
      {"{type: PersistentVolumeClaim, max: {storage: 1Gi}}", twice("10m/250m 32Mi/128Mi")},
      {"{type: Container, maxLimitRequestRatio: {cpu: 10, memory: 1}}",
       "25m/250m 32Mi/32Mi, 25m/250m 64Mi/64Mi"},
      {"{type: Pod, maxLimitRequestRatio: {cpu: 2.5}}", "25m/62m 32Mi/128Mi, 75m/187m 32Mi/128Mi"},
      {"{type: Container, min: {cpu: 100m, memory: 256Mi}}", twice("100m/250m 256Mi/256Mi")},
      {"{type: Pod, max: {cpu: 1200m, memory: 1124Mi}}", twice("10m/100m 32Mi/50Mi")},
      {"{type: Pod, max: {memory: 1064Mi}}", "10m/250m 32Mi/40Mi"},
      {"{type: Pod, max: {cpu: 1}}", "limit_range"},
      {"{type: Pod, max: {memory: 1124Mi}}, {type: Container, min: {memory: 128Mi}}", "limit_range"},
  };
  for (const auto& [limits, expected] : cases) EXPECT_EQ(sizes(burstable, limits), expected) << limits;
  EXPECT_EQ(sizes("{}", "{type: Container, max: {cpu: 200m, memory: 100Mi}}"), kGuaranteed);
  EXPECT_EQ(
      sizes("{}", "{type: Container, defaultRequest: {cpu: 1}}", "spec: {resources: {requests: {cpu: 1}}}"),
      "limit_range");
}

TEST(Resources, KeepToWhatThePodShowsIsAllowedIfTheLimitRangesAreNotKnown) {
  EXPECT_EQ(sizes("{requests: {cpu: 500m, memory: 1Gi}, limits: {cpu: 1, memory: 1Gi}}", ""),
            "25m/50m 32Mi/32Mi, 75m/150m 64Mi/64Mi");
  EXPECT_EQ(sizes("{requests: {cpu: 1m, memory: 1Mi}, limits: {cpu: 100m, memory: 64Mi}}", ""),
            twice("10m/100m 32Mi/64Mi"));
  EXPECT_EQ(sizes("{requests: {cpu: 1}}", ""), twice("10m/ 32Mi/128Mi"));
  EXPECT_EQ(sizes("{limits: {cpu: '${CPU}', memory: '${MEMORY}'}}", ""), kGuaranteed);
}

TEST(Resources, AGuaranteedPodReservesLittleUnlessMoreIsAskedFor) {
  const auto reserved = [](std::string_view given) {
    return sizes("{limits: {cpu: 2, memory: 4Gi}}", "", "{}", given);
  };
  EXPECT_EQ(reserved(""), kGuaranteed);
  EXPECT_EQ(reserved("resources: {limits: {memory: 500M}}"), "25m/25m 500M/500M, 75m/75m 500M/500M");
  EXPECT_EQ(reserved("resources: {requests: {cpu: 50m}}"), "50m/50m 32Mi/32Mi, 75m/75m 64Mi/64Mi");
  EXPECT_EQ(reserved("spare: {resources: {limits: {cpu: 40m}}}"), "40m/40m 32Mi/32Mi, 75m/75m 64Mi/64Mi");
}

TEST(Resources, NameAStorageLimitOnlyIfEveryOtherContainerDoes) {
  const Config settings =
      config("resources: {requests: {ephemeral-storage: 16Mi}, limits: {ephemeral-storage: 64Mi}}");
  const auto storage = [&](std::string_view changes, const std::string& limits) {
    const json::value sidecar =
        agent(injected(pod("patroni", changes, "resources: {limits: " + limits + "}"), settings));
    const JsonView resources = JsonView(sidecar)["resources"];
    return resources["requests"]["ephemeral-storage"].str() + '/' +
           resources["limits"]["ephemeral-storage"].str();
  };
  EXPECT_EQ(storage("{}", "{cpu: 2, memory: 4Gi}"), "16Mi/");
  EXPECT_EQ(storage("{}", "{cpu: 2, memory: 4Gi, ephemeral-storage: 1Gi}"), "16Mi/64Mi");
  EXPECT_EQ(storage("spec: {initContainers: [{name: a}]}", "{ephemeral-storage: 1Gi}"), "16Mi/");
}

}  // namespace
}  // namespace hush::inject
