#include "injector/inject/inject.hpp"

#include <array>

#include <boost/json/serialize.hpp>
#include <gmock/gmock.h>

#include "base/names.hpp"
#include "injector/inject/container.hpp"
#include "support/injection.hpp"

namespace hush::inject {
namespace {

constexpr std::array kPresets = {"cybertec", "patroni",   "percona",           "pgo",
                                 "spilo",    "stackgres", "timescaledb-single"};

TEST(Inject, DetectsEachPresetAndAddsANativeSidecar) {
  for (const std::string preset : kPresets) {
    const json::value before = pod(preset);
    const json::value after = injected(before);
    EXPECT_EQ(JsonView(after)["metadata"]["annotations"][kInjectedAnnotation].text(), preset);
    EXPECT_EQ(agent(after).at("name"), "patroni-hush");
    EXPECT_EQ(agent(after).at("restartPolicy"), "Always");
    EXPECT_FALSE(JsonView(agent(after))["readinessProbe"].exists());
    EXPECT_EQ(agent(after).at("args"), yaml("[agent, --injected]"));
    EXPECT_EQ(JsonView(after.at("spec"))["containers"].items().size(),
              JsonView(before.at("spec"))["containers"].items().size());
  }
}

TEST(Inject, PassesPatchesAfterAChangeOnlyWhereTheOperatorWaitsForThem) {
  for (const std::string preset : kPresets) {
    EXPECT_EQ(settings_of(injected(pod(preset))),
              preset == "spilo" || preset == "cybertec" ? R"({"pass-after-change":"3s"})" : "{}");
  }
}

TEST(Inject, GivesTheAgentTheCaButNotTheKeyBesideIt) {
  const json::value after = injected(pod("percona"));
  EXPECT_EQ(JsonView(after.at("spec"))["volumes"].find("name", kRestCaVolume)["projected"].copy(),
            yaml("sources: [{secret: {name: db-0-certs, items: [{key: patroni.ca-roots, path: ca.crt}], "
                 "optional: true}}]"));
  EXPECT_FALSE(JsonView(agent(after))["volumeMounts"].find("name", "patroni-config").exists());
  EXPECT_EQ(variable(after, "HUSH_PATRONI_URL"), "https://127.0.0.1:8009/patroni");
  EXPECT_EQ(variable(after, "HUSH_PATRONI_SERVER_NAME"), "$(HUSH_POD_NAME).db-pods");
}

TEST(Inject, TakesItsUserFromThePod) {
  const auto user = [](const json::value& before, std::string_view settings = "") {
    const json::value context = agent(injected(before, config(settings))).at("securityContext");
    const JsonView number = JsonView(context)["runAsUser"];
    return (number.exists() ? json::serialize(number.copy()) : "unset") +
           (JsonView(context)["runAsNonRoot"].is_true() ? "" : ", root");
  };
  EXPECT_EQ(user(pod("patroni")), "unset");
  EXPECT_EQ(user(pod("stackgres")), "unset");
  EXPECT_EQ(user(pod("pgo")), "unset");
  EXPECT_EQ(user(pod("pgo"), "postgres: secret/monitor"), "unset");
  EXPECT_EQ(user(pod("pgo"), "postgres: socket"), "26");
  EXPECT_EQ(user(pod("pgo", "spec: {securityContext: {fsGroup: 0}}"), "postgres: socket"), "unset");
  EXPECT_EQ(user(pod("pgo", "{}", "securityContext: {runAsUser: 1000680000}")), "1000680000");
  EXPECT_EQ(user(pod("patroni", "spec: {securityContext: {runAsUser: 0}}")), "unset, root");
}

TEST(Inject, KeepsTheQosClass) {
  const std::string equal = "{requests: {cpu: 75m, memory: 64Mi}, limits: {cpu: 75m, memory: 64Mi}}";
  const Pairs cases = {
      {"{}", "{}"},
      {"{requests: {cpu: '0', ephemeral-storage: 1Gi}}", "{}"},
      {"{limits: {cpu: 1, memory: 1Gi}}", equal},
      {"{requests: {cpu: 0.3, memory: '1073741824'}, limits: {cpu: 300m, memory: 1Gi}}", equal},
      {"{requests: {cpu: 1}}", "{requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 128Mi}}"},
      {"{requests: {cpu: 1}, limits: {cpu: 2, memory: 1Gi}}",
       "{requests: {cpu: 10m, memory: 32Mi}, limits: {cpu: 250m, memory: 128Mi}}"},
  };
  for (const auto& [patroni, expected] : cases) {
    EXPECT_EQ(agent(injected(pod("patroni", "{}", "resources: " + patroni))).at("resources"), yaml(expected))
        << patroni;
  }
  EXPECT_EQ(agent(injected(pod("spilo", "spec: {resources: {limits: {cpu: 1}}}"))).at("resources"),
            yaml("{}"));
}

TEST(Inject, RoutesEachKindOfApiAddress) {
  struct Case {
    std::string api, listen, upstream, aliases;
  };
  const std::vector<Case> cases = {
      {"10.96.0.1:443", "", "",
       "[{ip: 127.0.0.1, hostnames: [kubernetes]}, {ip: 10.96.0.1, hostnames: [kubernetes]}]"},
      {"[FD00:0::1]:6443", "[::1]:6443", "",
       "[{ip: '::1', hostnames: [kubernetes]}, {ip: 'fd00::1', hostnames: [kubernetes]}]"},
      {"API.example:443", "", "api.example:443", "[{ip: 127.0.0.1, hostnames: [kubernetes]}]"},
  };
  for (const Case& each : cases) {
    const json::value after = injected(pod("patroni"), config("", each.api));
    EXPECT_EQ(variable(after, "HUSH_LISTEN"), each.listen);
    EXPECT_EQ(variable(after, "HUSH_UPSTREAM"), each.upstream);
    EXPECT_EQ(after.at("spec").at("hostAliases"), yaml(each.aliases));
  }
}

TEST(Inject, HandsPatronisOwnApiAddressToTheAgent) {
  const json::value after =
      injected(pod("stackgres", "{}", "env: [{name: KUBERNETES_SERVICE_HOST, value: api.example}]"));
  EXPECT_EQ(variable(after, "HUSH_UPSTREAM"), "api.example:443");
  EXPECT_EQ(after.at("spec").at("containers").at(0).at("env").at(0),
            yaml("{name: KUBERNETES_SERVICE_HOST, value: kubernetes}"));
}

TEST(Inject, MergesAliasesWithLoopbackFirst) {
  const json::value before = pod("patroni", R"(spec: {hostAliases: [{ip: 10.96.0.1, hostnames: [api]},
      {ip: 10.0.0.9, hostnames: [kubernetes]}, {ip: 127.0.0.1, hostnames: [me]}]})");
  EXPECT_EQ(
      injected(before).at("spec").at("hostAliases"),
      yaml("[{ip: 127.0.0.1, hostnames: [me, kubernetes]}, {ip: 10.96.0.1, hostnames: [api, kubernetes]}]"));
}

TEST(Inject, LowersAnExistingSysctlOnlyIfItMust) {
  for (const auto& [given, expected] : Pairs{{"80", "80"}, {"1000", "443"}}) {
    const std::string sysctl = "[{name: net/ipv4/ip_unprivileged_port_start, value: '";
    json::value before = pod("patroni");
    set(ensure_object(before, {"spec", "securityContext"}), "sysctls",
        yaml(std::string(sysctl).append(given).append("'}]")));
    EXPECT_EQ(injected(before).at("spec").at("securityContext").at("sysctls"),
              yaml(std::string(sysctl).append(expected).append("'}]")));
  }
}

TEST(Inject, TakesARuntimeClassThatIsKnownToAllowTheSysctlOrDoesNotNeedIt) {
  injected(pod("patroni", "spec: {runtimeClassName: crun}"));
  injected(
      pod("patroni",
          "{spec: {runtimeClassName: kata}, metadata: {annotations: {patroni-hush/runtime-class: kata}}}"));
  const json::value after =
      injected(pod("patroni", "spec: {runtimeClassName: gvisor}"), config("", "10.96.0.1:6443"));
  EXPECT_FALSE(JsonView(after)["spec"]["securityContext"].exists());
}

TEST(Inject, SharesTheTokenThatKubernetesMounted) {
  const json::value before =
      pod("patroni", "spec: {volumes: [{name: kube-api-access-x, projected: {}}]}",
          "volumeMounts: [{name: kube-api-access-x, mountPath: /run/secrets/kubernetes.io/serviceaccount/}]");
  const json::value after = injected(before);
  const json::value& patroni = after.at("spec").at("containers").at(0);
  EXPECT_EQ(mount_at(patroni, kStandardAccountDir)["name"].text(), kTrustVolume);
  EXPECT_EQ(mount_at(patroni, kAccountDir)["name"].copy(), "kube-api-access-x");
  EXPECT_EQ(mount_at(agent(after), kAccountDir)["name"].copy(), "kube-api-access-x");
  EXPECT_FALSE(JsonView(after.at("spec"))["volumes"].find("name", kTokenVolume).exists());
  EXPECT_TRUE(has_variable(agent(after), "HUSH_NAMESPACE")) << "this volume does not name the namespace";
  EXPECT_EQ(inject(pod("patroni"), config(), Stage::admission).skipped->label(), "no_token");
}

TEST(Inject, PutsThePresetsSettingsOverTheChartsAndLeavesThePodsOwnToTheAgent) {
  const json::value after = injected(
      pod("stackgres",
          "metadata: {annotations: {patroni-hush/store: configmap, patroni-hush/peer-port: '7000', "
          "patroni-hush/settings: stale}}"),
      config("{agent: {pod-refresh: 1h, heartbeat: 30000ms, postgres-dsn: password=$(x)}, presets: [{name: "
             "stackgres, match: [{container: patroni}], agent: {pod-refresh: 5m}}]}"));
  EXPECT_EQ(settings_of(after), R"j({"heartbeat":"30s","pod-refresh":"5m","postgres-dsn":"password=$(x)"})j");
  EXPECT_EQ(variable(after, "HUSH_PEER_LISTEN"), ":7000");
  EXPECT_EQ(agent(after).at("env").as_array().size(), 2U);
}

TEST(Inject, SettingsAtTheirDefaultsChangeNothing) {
  EXPECT_EQ(injected(pod("pgo"), config("agent: {lag-threshold: 16Mi, heartbeat: 120s, pod-refresh: off, "
                                        "mode: hush, pass-after-change: 0s, patroni-server-name: ''}")),
            injected(pod("pgo")));
}

TEST(Inject, AnUnknownPodCanNameItsContainerOrPreset) {
  const auto preset = [](std::string_view annotations, std::string_view settings = "") {
    const std::string text =
        "{metadata: {annotations: " + std::string(annotations) + "}, spec: {containers: [{name: database}]}}";
    return inject(yaml(text), config(settings), Stage::manifest).preset;
  };
  EXPECT_EQ(preset("{}"), "");
  EXPECT_EQ(preset("{patroni-hush/container: database}"), "patroni");
  EXPECT_EQ(preset("{patroni-hush/preset: pgo}"), "pgo");
  EXPECT_EQ(preset("{}", "presets: [{name: mine, match: [{container: database}]}]"), "mine");
}

TEST(Inject, TakesACaSettingThatNamesTheFileWhichTheAgentFills) {
  for (const std::string variable :
       {"{name: PATRONI_KUBERNETES_CACERT, value: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt}",
        "{name: KUBERNETES_CACERT, value: /run/secrets//kubernetes.io/serviceaccount/./ca.crt}",
        "{name: SPILO_CONFIGURATION, value: 'kubernetes: {cacert: "
        "/run/secrets/kubernetes.io/serviceaccount/ca.crt}'}"}) {
    injected(pod("stackgres", "{}", "env: [" + variable + "]"));
  }
}

TEST(Inject, LeavesAnUnsafePodAsItWasAndSaysWhy) {
  struct Case {
    std::string reason, changes, container;
  };
  const std::vector<Case> cases = {
      {"unsupported_operator", "metadata: {labels: {app.kubernetes.io/managed-by: kubeblocks}}",
       "name: postgresql"},
      {"no_patroni", "{}", "{name: exporter, image: patroni-exporter}"},
      {"other_store", "{}", "env: [{name: PATRONI_ETCD3_HOSTS, value: etcd}]"},
      {"host_network", "spec: {hostNetwork: true}", "{}"},
      {"port_taken", "{}", "ports: [{containerPort: 443}]"},
      {"port_taken", "spec: {initContainers: [{name: proxy, ports: [{containerPort: 9548}]}]}", "{}"},
      {"port_taken", "metadata: {annotations: {patroni-hush/peer-port: '9547'}}", "{}"},
      {"port_taken", "{}", "env: [{name: KUBERNETES_SERVICE_HOST, value: localhost}]"},
      {"name_taken", "spec: {containers: [{name: patroni}, {name: patroni-hush}]}", "{}"},
      {"name_taken", "spec: {containers: [{name: patroni}, {name: patroni-hush-spare}]}", "{}"},
      {"name_taken", "spec: {containers: [{name: patroni}, {name: patroni-hush-wait}]}", "{}"},
      {"bad_annotation", "metadata: {annotations: {patroni-hush/spare: 'no'}}", "{}"},
      {"no_token", "spec: {automountServiceAccountToken: false}", "{}"},
      {"no_token", "{}",
       "volumeMounts: [{name: socket, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}]"},
      {"own_ca", "{}", "env: [{name: PATRONI_KUBERNETES_CACERT, value: /ca}]"},
      {"own_ca", "{}", "env: [{name: KUBERNETES_CACERT, valueFrom: {}}]"},
      {"own_ca", "{}",
       "env: [{name: KUBERNETES_CACERT, value: /run/secrets/kubernetes.io/serviceaccount/x.crt}]"},
      {"own_api_address", "{}", "env: [{name: KUBERNETES_SERVICE_HOST, valueFrom: {}}]"},
      {"bad_annotation", "metadata: {annotations: {patroni-hush/mode: obsrve}}", "{}"},
      {"bad_annotation", "metadata: {annotations: {patroni-hush/heartbeet: 1m}}", "{}"},
      {"bad_annotation", "metadata: {annotations: {patroni-hush/inject: 'yes'}}", "{}"},
      {"bad_annotation", "metadata: {annotations: {patroni-hush/preset: none}}", "{}"},
      {"bad_annotation", "metadata: {annotations: {patroni-hush/container: none}}", "{}"},
      {"bad_annotation", "metadata: {annotations: {patroni-hush/postgres: secret/A B}}", "{}"},
      {"bad_annotation", "metadata: {annotations: {patroni-hush/lag-threshold: '0'}}", "{}"},
      {"bad_annotation", "metadata: {labels: {patroni-hush/inject: disabled}}", "{}"},
      {"own_ca", "{}", "env: [{name: PATRONI_CONFIGURATION, value: 'kubernetes: {cacert: /ca}'}]"},
      {"runtime_class", "spec: {runtimeClassName: gvisor}", "{}"},
      {"runtime_class", "spec: {os: {name: windows}}", "{}"},
      {"runtime_class",
       "{spec: {runtimeClassName: kata}, metadata: {annotations: {patroni-hush/runtime-class: x}}}", "{}"},
      {"malformed", "spec: {hostAliases: 3}", "{}"},
      {"malformed", "{}", "env: {A: b}"},
  };
  for (const Case& each : cases) {
    json::value expected = pod("stackgres", each.changes, each.container);
    const Outcome outcome = inject(expected, config(), Stage::manifest);
    ASSERT_TRUE(outcome.skipped) << each.changes << each.container;
    EXPECT_EQ(outcome.skipped->label(), each.reason) << outcome.skipped->text();
    set(ensure_object(expected, {"metadata", "annotations"}), kSkippedAnnotation, outcome.skipped->text());
    EXPECT_EQ(outcome.pod, expected);
  }
}

}  // namespace
}  // namespace hush::inject
