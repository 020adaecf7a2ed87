// A pod that is injected again, after other admission rules have had their turn.

#include <set>

#include "base/names.hpp"
#include "support/injection.hpp"

namespace hush::inject {
namespace {

json::value again(const json::value& before, std::string_view settings = "") {
  return inject(before, config(settings), Stage::admission).pod;
}

json::value with_sidecars_changed(json::value whole, std::string_view changes) {
  for (json::value& container : ensure_list(whole.at("spec"), "initContainers"))
    overlay(container, yaml(changes));
  return whole;
}

std::string stamp(const json::value& before, std::string_view settings = "",
                  std::string_view api = "10.96.0.1:443") {
  const json::value after = injected(before, config(settings, api));
  return JsonView(after).annotation(kStampAnnotation).str();
}

TEST(Merge, RepairsWhatAnotherWebhookDropped) {
  const json::value whole = injected(pod("patroni"));
  const std::vector<std::pair<std::string, std::string>> losses = {
      {"/spec/initContainers/0", "restartPolicy"},
      {"/spec/initContainers/1", "env"},
      {"/spec/initContainers/2", "args"},
      {"/spec", "initContainers"},
      {"/spec", "hostAliases"},
      {"/spec", "volumes"},
      {"/spec", "securityContext"},
      {"/spec/volumes/3", "projected"},
      {"/metadata", "annotations"},
      {"/spec/containers/0", "volumeMounts"}};
  for (const auto& [where, key] : losses) {
    json::value damaged = whole;
    ASSERT_EQ(damaged.at_pointer(where).as_object().erase(key), 1U) << key;
    EXPECT_EQ(inject(damaged, config(), Stage::admission).pod, whole) << key;
  }
}

TEST(Merge, KeepsWhatAnotherWebhookAddedAndStaysLast) {
  json::value edited = injected(pod("patroni", "spec: {future: {mode: '0755'}}"));
  json::array& containers = ensure_list(edited.at("spec"), "initContainers");
  ensure_list(containers.at(1), "env").push_back(yaml("{name: AWS_REGION, value: x}"));
  containers.push_back(yaml("{name: istio-init}"));
  const json::value after = injected(edited);
  EXPECT_EQ(variable(after, "AWS_REGION"), "x");
  EXPECT_EQ(after.at("spec").at("initContainers").at(0), yaml("{name: istio-init}"));
  EXPECT_EQ(after.at("spec").at("future"), yaml("{mode: '0755'}"));
}

TEST(Merge, KeepsWhatOthersChangedInOurContainers) {
  for (const std::string_view changes :
       {"image: mirror.test/patroni-hush:1", "imagePullPolicy: Always", "resources: {limits: {memory: 1Gi}}",
        "securityContext: {runAsUser: 1000680000, capabilities: {drop: [ALL, MKNOD]}}", "ports: null",
        "{command: [/wrapper], args: [patroni-hush, agent]}", "livenessProbe: {tcpSocket: {port: 9547}}"}) {
    const json::value changed = with_sidecars_changed(injected(pod("patroni")), changes);
    EXPECT_EQ(again(changed), changed) << changes;
  }
}

TEST(Merge, KeepsWhatOthersChangedInOurVariablesVolumesAndPullSecrets) {
  constexpr std::string_view kSettings = "{peerPort: 7000, imagePullSecrets: [outside]}";
  json::value changed = injected(pod("patroni"), config(kSettings));
  json::value& spec = changed.at("spec");
  put_item(ensure_list(spec.at("initContainers").at(1), "env"), "name",
           yaml("{name: HUSH_PEER_LISTEN, value: '[::]:7000'}"));
  set(spec.at("initContainers").at(1).at("volumeMounts").at(0), "recursiveReadOnly", "Enabled");
  set(find_item(ensure_list(spec, "volumes"), "name", kStateVolume)->at("emptyDir"), "sizeLimit", "8Mi");
  set(spec, "imagePullSecrets", yaml("[{name: mirror}]"));
  EXPECT_EQ(again(changed, kSettings), changed);
}

TEST(Merge, KeepsAMirrorEvenIfAnotherWebhookChangesOrDropsTheAnnotations) {
  const json::value mirrored =
      with_sidecars_changed(injected(pod("patroni")), "{image: mirror.test/hush, imagePullPolicy: Always}");
  for (const std::string_view annotations : {"{patroni-hush/peer-port: '7000'}", "null"}) {
    json::value changed = mirrored;
    overlay(changed.at("metadata").at("annotations"), yaml("a: " + std::string(annotations)).at("a"));
    const json::value after = again(changed);
    EXPECT_EQ(agent(after).at("image"), "mirror.test/hush");
    EXPECT_EQ(agent(after).at("imagePullPolicy"), "Always");
    EXPECT_EQ(variable(after, "HUSH_PEER_LISTEN"), annotations == "null" ? "" : ":7000");
  }
}

TEST(Merge, FieldsThatNobodyChangedFollowThePodAndTheConfiguration) {
  constexpr std::string_view kLater =
      "{resources: {limits: {cpu: 1, memory: 1Gi}}, securityContext: {runAsUser: 7}}";
  json::value changed = injected(pod("patroni", "{}", "resources: {}"));
  overlay(changed.at("spec").at("containers").at(0), yaml(kLater));
  EXPECT_EQ(agent(again(changed, "image: new")),
            agent(injected(pod("patroni", "{}", kLater), config("image: new"))));
}

TEST(Merge, NamesTheImageThatWasAskedForBeforeAMirrorRenamedIt) {
  const json::value first = injected(pod("patroni"), config("image: asked"));
  const json::value after = again(with_sidecars_changed(first, "image: mirror.test/asked"), "image: asked");
  EXPECT_EQ(JsonView(after).annotation(kRequestedImageAnnotation).text(), "asked");
}

TEST(Merge, AManifestTakesANewImageOverAnEditedOne) {
  const json::value edited = with_sidecars_changed(injected(pod("patroni")), "image: edited");
  EXPECT_EQ(agent(injected(edited)).at("image"), "edited");
  EXPECT_EQ(agent(injected(edited, config("image: new"))).at("image"), "new");
}

TEST(Merge, ContainersThatAreAddedInASecondCallPullAsPatronisDoes) {
  const json::value first = pod("patroni", "{}", "imagePullPolicy: Always");
  json::value second = injected(first);
  EXPECT_EQ(agent(second).at("imagePullPolicy"), "IfNotPresent");
  second.at("spec").as_object().erase("initContainers");
  EXPECT_EQ(agent(again(second)).at("imagePullPolicy"), "Always");
}

TEST(Merge, FindsPatroniAgainBehindAnotherWebhooksWrapper) {
  json::value wrapped = injected(yaml("spec: {containers: [{name: db, command: [patroni]}]}"));
  overlay(wrapped.at("spec").at("containers").at(0), yaml("{command: [/wrapper], args: [patroni]}"));
  EXPECT_EQ(again(wrapped), wrapped);
}

TEST(Merge, AddsOurVolumesToThoseThatTheAutoscalerMayEvict) {
  const std::string key = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
  const json::value after = injected(pod("patroni", "metadata: {annotations: {" + key + ": socket}}"));
  EXPECT_EQ(JsonView(after).annotation(key).text(), "socket,patroni-hush-trust,patroni-hush-state");
}

TEST(Merge, KeepsAnothersVariableWhenItAlsoResizesThePod) {
  json::value changed = injected(pod("patroni", "{}", "resources: {}"));
  put_item(ensure_list(changed.at("spec").at("initContainers").at(1), "env"), "name",
           yaml("{name: HUSH_MEMORY_LIMIT, value: 1Gi}"));
  overlay(changed.at("spec").at("containers").at(0), yaml("resources: {limits: {cpu: 1, memory: 1Gi}}"));
  EXPECT_EQ(variable(again(changed), "HUSH_MEMORY_LIMIT"), "1Gi");
}

constexpr std::string_view kBurstable =
    "resources: {requests: {cpu: 1, memory: 1Gi}, limits: {cpu: 2, memory: 2Gi}}";

TEST(Stamp, ChangesWithThePodsShape) {
  const json::value before = pod("pgo", "{}", kBurstable);
  std::set<std::string> stamps = {stamp(before), stamp(before, "", "api.example:443")};
  EXPECT_EQ(stamps.size(), 2U);
  EXPECT_TRUE(stamps.insert(stamp(before, "", "10.96.0.2:443")).second);
  for (const std::string_view settings :
       {"spare: {enabled: false}", "postgres: socket", "postgres: secret/a", "postgres: secret/b",
        "resources: {limits: {memory: 1Gi}}", "spare: {resources: {limits: {memory: 1Gi}}}",
        "imagePullPolicy: Never", "imagePullSecrets: [a]", "peerPort: 7000",
        "presets: [{name: pgo, match: [{container: database}]}]"}) {
    EXPECT_TRUE(stamps.insert(stamp(before, settings)).second) << settings;
  }
}

TEST(Stamp, IgnoresWhatLeavesThisPodsShapeAsItIs) {
  const json::value best_effort = pod("patroni", "{}", "resources: null");
  const std::string plain = stamp(best_effort);
  for (const std::string_view settings :
       {"image: other", "agent: {mode: observe, log-level: debug, store: configmap}", "postgres: socket",
        "resources: {limits: {memory: 1Gi}}", "presets: [{name: mine, match: [{variables: [PATRONI_*]}]}]"}) {
    EXPECT_EQ(stamp(best_effort, settings), plain) << settings;
  }
  EXPECT_EQ(stamp(pod("patroni", "metadata: {name: other, annotations: {patroni-hush/log-level: debug}}",
                      "{resources: null, securityContext: {runAsUser: 7}}")),
            plain);
  EXPECT_EQ(
      stamp(pod("patroni",
                "spec: {volumes: [{name: kube-api-access-x, downwardAPI: {items: [{path: namespace}]}}]}",
                "{resources: null, volumeMounts: [{name: kube-api-access-x, mountPath: "
                "/var/run/secrets/kubernetes.io/serviceaccount}]}")),
      plain);
}

TEST(Stamp, IsTheSameInEveryRelease) {
  const char* price = "with a new stamp, users must replace every pod, at a switchover for each cluster";
  EXPECT_EQ(stamp(pod("pgo", "{}", kBurstable)), "c999eb13cdff185c") << price;
  EXPECT_EQ(stamp(pod("spilo", "{}", kBurstable)), "b753b8ddc4ebdef0") << price;
}

}  // namespace
}  // namespace hush::inject
