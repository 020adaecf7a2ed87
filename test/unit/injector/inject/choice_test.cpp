// What is injected, and with which settings.

#include "injector/inject/manifests.hpp"
#include "support/injection.hpp"

namespace hush::inject {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kShared = "env: [{name: PATRONI_KUBERNETES_LABELS, value: x}]";

// The container that is sent to the gate, or else why none is.
std::string choice(const json::value& before) {
  const Outcome outcome = inject(before, config(), Stage::manifest);
  if (outcome.skipped) return std::string(outcome.skipped->label());
  const json::value after = injected(before);
  std::string routed;
  for (const JsonView container : JsonView(after)["spec"]["containers"].items()) {
    if (has_variable(container, "KUBERNETES_SERVICE_HOST")) routed += container["name"].str();
  }
  return routed;
}

json::value sharing_variables(const std::string& containers, std::string_view changes = "{}") {
  json::value made = yaml("spec: {containers: " + containers + "}");
  for (json::value& container : ensure_list(made.at("spec"), "containers")) overlay(container, yaml(kShared));
  overlay(made, yaml(changes));
  return made;
}

TEST(Detect, TellsPatroniFromContainersThatShareItsVariables) {
  const Pairs cases = {
      {"[{name: a}, {name: patroni}]", "patroni"},
      {"[{name: a}, {name: b, command: [/usr/bin/patroni, /etc/p.yml]}]", "b"},
      {"[{name: patroni}, {name: b, command: [tini, --], args: [patroni]}]", "b"},
      {R"([{name: a}, {name: b, command: [sh, -c, "prepare\nexec patroni p.yml"]}])", "b"},
      {"[{name: a, args: [--user, patroni]}, {name: b, ports: [{containerPort: 8008}]}]", "b"},
      {"[{name: a}, {name: b, readinessProbe: {httpGet: {port: 8008}}}]", "b"},
      {"[{name: a}, {name: b, ports: [{containerPort: 5432}]}]", "b"},
      {"[{name: a, ports: [{containerPort: 5432}]}, {name: postgres}]", "postgres"},
      {"[{name: a, command: [/bin/postgres_exporter]}, {name: b}]", "b"},
      {"[{name: a, command: [/entrypoint.sh]}]", "a"},
      {"[{name: a, command: [patronictl, list]}]", "no_patroni"},
      {"[{name: a, command: [/scripts/backup.sh]}]", "no_patroni"},
      {"[{name: pgbouncer, ports: [{containerPort: 5432}]}, {name: db-exporter}]", "no_patroni"},
      {R"([{name: a}, {name: b, command: [bash, -ec, "cp a b; A=1 patroni p.yml"]}])", "b"},
      {"[{name: a}, {name: b, command: [gosu, postgres, python3, -m, patroni]}]", "b"},
      {"[{name: a, command: [gosu, patroni, run]}, {name: b, ports: [{containerPort: 5432}]}]", "b"},
      {"[{name: a, command: [sh, -c, '/entrypoint.sh & tail -f log']}]", "a"},
      {"[{name: a, command: [sh, -c, 'while true; do patronictl list; sleep 9; done']}]", "no_patroni"},
      {"[{name: a}, {name: b}]", "ambiguous_container"},
      {"[{name: a, command: [patroni]}, {name: b, args: [patroni]}]", "ambiguous_container"},
  };
  for (const auto& [containers, expected] : cases)
    EXPECT_EQ(choice(sharing_variables(containers)), expected) << containers;

  const std::string two = "[{name: first}, {name: second}]";
  EXPECT_THAT(inject(sharing_variables(two), config(), Stage::manifest).skipped->sentence,
              HasSubstr("first or second"));
  EXPECT_EQ(choice(sharing_variables(two, "metadata: {annotations: {patroni-hush/container: second}}")),
            "second");
}

TEST(Detect, FindsAPatroniWhoseVariablesAreHidden) {
  EXPECT_EQ(choice(yaml("spec: {containers: [{name: a, " + std::string(kShared) +
                        "}, {name: b, command: [sh, -c, exec patroni p]}]}")),
            "b");
}

TEST(Detect, GoesByOtherSignsWhereEnvFromHidesTheVariables) {
  const std::string rest = "ports: [{containerPort: 8008}]";
  const Pairs cases = {
      {"env: [{name: SCOPE, value: a}, {name: PGROOT, value: b}]", "spilo"},
      {"image: 'mirror.test:5000/zalando/spilo-17:4.0'", "spilo"},
      {"image: 'example.test/patroni:4', " + rest, "patroni"},
      {"env: [{name: PATRONI_SCOPE, value: a}], " + rest, "patroni"},
      {"image: spilo, command: [sleep, infinity]", ""},
      {"image: spilo, env: [{name: ETCD_HOST, value: e}]", ""},
      {"image: 'spilo/web:spilo', " + rest, ""},
      {"image: patroni-exporter", ""},
  };
  for (const auto& [container, preset] : cases) {
    const json::value before =
        yaml("spec: {containers: [{name: db, envFrom: [{configMapRef: {name: c}}], " + container + "}]}");
    EXPECT_EQ(inject(before, config(), Stage::manifest).preset, preset) << container;
  }
}

TEST(Detect, LeavesWhatRunsToCompletionAlone) {
  EXPECT_EQ(choice(pod("stackgres", "spec: {restartPolicy: Never}", "command: [patronictl, list]")),
            "no_patroni");
  EXPECT_EQ(choice(pod("stackgres", "{}", "command: [sleep, infinity]")), "patroni");
  const std::string job = "ownerReferences: [{kind: Job, name: nightly}]";
  EXPECT_EQ(choice(pod("spilo", "metadata: {" + job + "}")), "no_patroni");
  EXPECT_EQ(choice(pod("pgo", "metadata: {labels: {batch.kubernetes.io/job-name: j}}")), "no_patroni");
  EXPECT_EQ(choice(sharing_variables("[{name: test}]", "spec: {restartPolicy: Never}")), "no_patroni");
  EXPECT_EQ(choice(sharing_variables("[{name: patroni}]", "spec: {restartPolicy: Never}")), "patroni");
  EXPECT_EQ(choice(pod("spilo", "metadata: {annotations: {patroni-hush/container: postgres}, " + job + "}")),
            "postgres");
}

json::value with_variables(const std::string& preset, const std::string& variables) {
  json::array env;
  const json::value given = yaml("{" + variables + "}");
  for (const auto& each : given.as_object()) env.push_back({{"name", each.key()}, {"value", each.value()}});
  return pod(preset, "{}", write_json({json::object{{"env", env}}}));
}

TEST(Detect, SeesEveryWayToNameAnotherStore) {
  for (const char* variables :
       {"ETCD_HOST: e", "ETCD_DISCOVERY_DOMAIN: e", "ETCD3_URL: e", "ETCD_PROXY: e", "CONSUL_URL: c",
        "EXHIBITOR_HOSTS: x", "ZOOKEEPER_HOSTS: z", "ETCD_HOST: e, DCS_ENABLE_KUBERNETES_API: ''",
        "SPILO_CONFIGURATION: 'zookeeper: {hosts: [z]}'",
        R"(PATRONI_CONFIGURATION: '{"etcd3": {"host": "e"}}', DCS_ENABLE_KUBERNETES_API: 'true')"}) {
    EXPECT_EQ(choice(with_variables("spilo", variables)), "other_store") << variables;
  }
  for (const char* variables :
       {"PATRONI_ETCD_SRV: e", "PATRONI_EXHIBITOR_HOSTS: x", "PATRONI_CONSUL_URL: c",
        "PATRONI_RAFT_SELF_ADDR: r", "PATRONI_CONFIGURATION: 'raft: {self_addr: r}'"}) {
    EXPECT_EQ(choice(with_variables("stackgres", variables)), "other_store") << variables;
    EXPECT_EQ(choice(with_variables("patroni", variables)), "other_store") << variables;
  }
}

TEST(Detect, TakesNoOtherStoreWhereKubernetesWins) {
  for (const char* variables :
       {"ETCD_HOST: e, DCS_ENABLE_KUBERNETES_API: 'false'", "ETCD_HOST: ''",
        "SPILO_CONFIGURATION: 'tags: {etcd: x}'",
        "SPILO_CONFIGURATION: 'zookeeper: {hosts: [z]}', DCS_ENABLE_KUBERNETES_API: 'true'",
        "SPILO_CONFIGURATION: '['"}) {
    EXPECT_EQ(choice(with_variables("spilo", variables)), "postgres") << variables;
  }
  EXPECT_EQ(choice(with_variables("stackgres", "CONSUL_HTTP_ADDR: c")), "patroni");
}

std::vector<std::string> reports_on(const std::string& text) {
  auto documents = read_documents(text);
  Surroundings surroundings;
  survey(documents, surroundings);
  const auto before = documents;
  std::vector<std::string> lines;
  bool any = false;
  for (const auto& [name, skipped] : inject_manifests(documents, config(), surroundings)) {
    lines.push_back(name + (skipped ? ' ' + std::string(skipped->label()) : ""));
    any = any || !skipped;
  }
  EXPECT_EQ(documents != before, any) << text;
  return lines;
}

TEST(Manifests, EveryWorkloadIsInjectedOrNamed) {
  const std::string spec = "spec: {containers: [{name: patroni}]}";
  const std::string rest = ", metadata: {name: db, namespace: ns}, spec: {template: {" + spec + "}}}";
  for (const std::string kind : {"StatefulSet", "Deployment", "DaemonSet", "ReplicaSet", "DeploymentConfig"})
    EXPECT_THAT(reports_on(std::string("{kind: ").append(kind).append(rest)), ElementsAre(kind + "/db"));
  const std::string off = "labels: {patroni-hush/inject: 'false'}";
  const Pairs cases = {
      {"{kind: Template, objects: [{kind: List, items: [{kind: Deployment" + rest + "]}]}", "Deployment/db"},
      {"{kind: PodTemplate, template: {" + spec + "}}", "PodTemplate/"},
      {"{kind: Service, spec: {template: {spec: {containers: [{image: web}]}}}}", "Service/ no_patroni"},
      {"{kind: Pod, metadata: {labels: {patroni-hush/inject: enabled}}, " + spec + "}", "Pod/"},
      {"{kind: Job" + rest, "Job/db no_patroni"},
      {"{kind: CronJob, spec: {jobTemplate: {spec: {template: {" + spec + "}}}}}", "CronJob/ no_patroni"},
      {"{kind: Pod, metadata: {" + off + "}, " + spec + "}", "Pod/ opted_out"},
      {"{kind: Pod, metadata: {annotations: {patroni-hush/inject: false}}, " + spec + "}", "Pod/ opted_out"},
      {"{kind: StatefulSet, spec: {template: {metadata: {" + off + "}, " + spec + "}}}",
       "StatefulSet/ opted_out"},
      {"{kind: StatefulSet, metadata: {" + off + "}, spec: {template: {" + spec + "}}}",
       "StatefulSet/ opted_out"},
      {"{kind: Deployment" + rest + "\n---\n{kind: Namespace, metadata: {name: ns, " + off + "}}",
       "Deployment/db opted_out"},
      {"{kind: Deployment" + rest +
           "\n---\n{kind: LimitRange, spec: {limits: [{type: Container, max: {memory: 1Mi}}]}}",
       "Deployment/db limit_range"},
  };
  for (const auto& [text, line] : cases) EXPECT_THAT(reports_on(text), ElementsAre(line)) << text;
}

TEST(Config, TakesWhatTheAgentTakes) {
  const json::value after = injected(
      pod("patroni",
          "metadata: {annotations: {patroni-hush/pod-refresh: 'off', patroni-hush/lag_threshold: 1 MB}}"),
      config("agent: {mode: off, pod-refresh: off}"));
  EXPECT_EQ(settings_of(after), R"({"mode":"off"})");
}

TEST(Config, HasAConnectionStringCheckedWhereverItIsGiven) {
  const DsnCheck refuse = [](std::string_view /*dsn*/) -> Result<> { return Error{"not for libpq"}; };
  const net::Address api{"10.96.0.1", 443};
  EXPECT_THROW(parse_config("agent: {postgres-dsn: x}", api, refuse), Failure);
  EXPECT_THROW(parse_config("presets: [{name: a, agent: {postgres-dsn: x}}]", api, refuse), Failure);
  const json::value annotated = pod("patroni", "metadata: {annotations: {patroni-hush/postgres-dsn: x}}");
  EXPECT_THAT(inject(annotated, parse_config("", api, refuse), Stage::manifest).skipped->sentence,
              HasSubstr("not for libpq"));
}

TEST(Config, NamesAMistake) {
  const Pairs cases = {
      {"imge: x", "has no key `imge`"},
      {"agent: {heartbeat: soon}", "is not a duration"},
      {"agent: {heartbeat: 500ms}", "use 1s or more"},
      {"agent: {lag-threshold: 0}", "use a size above zero"},
      {"image: ' x'", "not an image reference"},
      {"resources: {limits: {ephemeral-storage: lots}}", "a limit that is no smaller"},
      {"resources: {limits: {gpu: 1}}", "has no key `gpu`"},
      {"presets: 3", "must be a list"},
      {"agent: {listen: ':1'}", "no setting `listen`"},
      {"peerPort: 70000", "`peerPort` must be a number"},
      {"resources: {requests: {memory: 1Gi}}", "a limit that is no smaller"},
      {"presets: [{name: x, match: [{labels: {a: b}}]}]", "needs `container`"},
      {"spare: {enabled: 0}", "must be true or false"},
      {"[]", "must be a mapping"},
  };
  for (const auto& [text, message] : cases) {
    const auto attempt = [&input = text] { config(input); };
    EXPECT_THAT(attempt, testing::ThrowsMessage<Failure>(HasSubstr(message))) << text;
  }
}

}  // namespace
}  // namespace hush::inject
