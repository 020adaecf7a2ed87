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
      {"/spec/initContainers/0", "env"},
      {"/spec/initContainers/1", "env"},
      {"/spec/initContainers/1", "lifecycle"},
      {"/spec", "initContainers"},
      {"/spec", "hostAliases"},
      {"/spec", "volumes"},
      {"/spec", "securityContext"},
      {"/spec/volumes/2", "projected"},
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
  ensure_list(containers.back(), "env").push_back(yaml("{name: AWS_REGION, value: x}"));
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
  constexpr std::string_view kSettings = "{agent: {log-level: warn}, imagePullSecrets: [outside]}";
  json::value changed = injected(pod("patroni"), config(kSettings));
  json::value& spec = changed.at("spec");
  put_item(ensure_list(spec.at("initContainers").at(1), "env"), "name",
           yaml("{name: HUSH_LOG_LEVEL, value: debug}"));
  set(spec.at("initContainers").at(1).at("volumeMounts").at(0), "recursiveReadOnly", "Enabled");
  set(find_item(ensure_list(spec, "volumes"), "name", kStateVolume)->at("emptyDir"), "sizeLimit", "8Mi");
  set(spec, "imagePullSecrets", yaml("[{name: mirror}]"));
  EXPECT_EQ(again(changed, kSettings), changed);
}

TEST(Merge, KeepsAMirrorEvenIfAnotherWebhookChangesOrDropsTheAnnotations) {
  const json::value mirrored =
      with_sidecars_changed(injected(pod("patroni")), "{image: mirror.test/hush, imagePullPolicy: Always}");
  for (const std::string_view annotations : {"{patroni-hush/log-level: debug}", "null"}) {
    json::value changed = mirrored;
    overlay(changed.at("metadata").at("annotations"), yaml("a: " + std::string(annotations)).at("a"));
    const json::value after = again(changed);
    EXPECT_EQ(agent(after).at("image"), "mirror.test/hush");
    EXPECT_EQ(agent(after).at("imagePullPolicy"), "Always");
    EXPECT_EQ(variable(after, "HUSH_LOG_LEVEL"), annotations == "null" ? "" : "debug");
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

TEST(Stamp, ChangesWithWhatIsAskedFor) {
  std::set<std::string> stamps = {
      stamp(pod("pgo")), stamp(pod("pgo"), "", "10.96.0.2:443"),
      stamp(pod("pgo", "metadata: {annotations: {patroni-hush/store: configmap}}"))};
  EXPECT_EQ(stamps.size(), 3U);
  for (const std::string_view settings :
       {"agent: {mode: observe}", "spare: {enabled: false}", "postgres: off", "postgres: secret/a",
        "postgres: secret/b", "resources: {limits: {cpu: 1}}", "spare: {resources: {limits: {cpu: 1}}}",
        "imagePullPolicy: Never", "imagePullSecrets: [a]", "peerPort: 7000",
        "presets: [{name: pgo, match: [{container: database}], socketDirectory: /tmp}]"}) {
    EXPECT_TRUE(stamps.insert(stamp(pod("pgo"), settings)).second) << settings;
  }
}

TEST(Stamp, IgnoresTheImageLiveAnnotationsAndWhatIsFittedToThePod) {
  const std::string plain = stamp(pod("pgo"));
  EXPECT_EQ(stamp(pod("pgo"), "{image: other, resources: {requests: {cpu: 0.01}}}"), plain);
  EXPECT_EQ(stamp(pod("pgo", "metadata: {name: other, annotations: {patroni-hush/mode: observe}}",
                      "{resources: {limits: {cpu: 9, memory: 9Gi}}, securityContext: {runAsUser: 7}}")),
            plain);
}

}  // namespace
}  // namespace hush::inject
