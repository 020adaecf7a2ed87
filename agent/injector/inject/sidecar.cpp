#include "injector/inject/sidecar.hpp"

#include <boost/json/serialize.hpp>

#include "base/names.hpp"
#include "injector/inject/sources.hpp"
#include "settings/settings.hpp"
#include "settings/table.hpp"

namespace hush::inject {
namespace {

constexpr std::string_view kPodVolume = "patroni-hush-pod";

json::value from_field(std::string_view path) {
  return {{"fieldRef", {{"apiVersion", "v1"}, {"fieldPath", path}}}};
}

// Only what the program cannot know by itself: with --injected it has the rest. Each variable that is added
// here costs users a new pod.
json::array variables_of(const AgentSettings& flags) {
  json::array variables;
  for (const auto& [flag, value] : flags) {
    if (value != settings::find(flag)->default_value)
      variables.push_back({{"name", settings::environment_twin(flag)}, {"value", value}});
  }
  return variables;
}

AgentSettings relay_flags(const Plan& plan) {
  const net::Address& api = plan.config.api;
  AgentSettings flags = {{"listen", net::to_string(gate_address(api))}};
  // Otherwise the kubelet's own variables name the API server.
  if (!net::is_ip(api.host) || plan.upstream != api) flags["upstream"] = net::to_string(plan.upstream);
  return flags;
}

AgentSettings metrics_flag(const Plan& plan) {
  return {{"metrics-listen", ':' + std::to_string(plan.config.metrics_port)}};
}

json::array agent_variables(JsonView spec, const Plan& plan, const Sources& sources) {
  // This comes first, because a value can refer only to the variables before it.
  json::array variables = one({{"name", "HUSH_POD_NAME"}, {"valueFrom", from_field("metadata.name")}});
  // A token's volume that somebody wrote by hand may not name the namespace.
  const std::string_view account = JsonView(plan.token_mount)["name"].text();
  const std::string volume = json::serialize(spec["volumes"].find("name", account).value());
  if (account != kTokenVolume && volume.find(R"("path":"namespace")") == std::string::npos)
    variables.push_back({{"name", "HUSH_NAMESPACE"}, {"valueFrom", from_field("metadata.namespace")}});

  AgentSettings flags = sources.flags;
  flags.merge(relay_flags(plan));
  flags.merge(metrics_flag(plan));
  flags["peer-listen"] = ':' + std::to_string(plan.config.peer_port);
  for (const json::array& more : {variables_of(flags), sources.variables})
    variables.insert(variables.end(), more.begin(), more.end());
  return variables;
}

// Our containers meet the `restricted` level, and take the user that the pod names for Patroni. That user can
// read the token, and whatever admits Patroni's container, such as OpenShift's constraints, then admits ours.
json::value security_context(JsonView spec, const Plan& plan, bool borrows_user) {
  json::value context = {{"allowPrivilegeEscalation", false},
                         {"readOnlyRootFilesystem", true},
                         {"capabilities", json::object{{"drop", json::array{"ALL"}}}}};
  for (const std::string_view key : {"runAsUser", "runAsGroup", "seccompProfile", "seLinuxOptions"}) {
    if (const JsonView value = plan.patroni["securityContext"][key]; value.exists())
      set(context, key, value.copy());
  }
  JsonView user = plan.patroni["securityContext"]["runAsUser"];
  if (!user.exists()) user = spec["securityContext"]["runAsUser"];
  // Peer authentication lets in only the user that PostgreSQL runs as, which is never root.
  const auto group = spec["securityContext"]["fsGroup"].integer();
  if (!user.exists() && group > 0 && borrows_user) set(context, "runAsUser", group.value_or(0));
  set(context, "runAsNonRoot", user.integer() != 0);
  return context;
}

// What Kubernetes itself mounts, for a manifest that has not been through its admission yet.
json::value token_volume() {
  constexpr int kTokenSeconds = 3607;  // The API server's own figure, which marks a token that it may extend.
  const json::value token = {{"expirationSeconds", kTokenSeconds}, {"path", "token"}};
  const json::value ca = {{"name", "kube-root-ca.crt"},
                          {"items", one({{"key", "ca.crt"}, {"path", "ca.crt"}})}};
  json::value name_space = from_field("metadata.namespace");
  set(name_space, "path", "namespace");
  const json::array sources = {json::object{{"serviceAccountToken", token}}, json::object{{"configMap", ca}},
                               json::object{{"downwardAPI", json::object{{"items", one(name_space)}}}}};
  return {{"name", kTokenVolume}, {"projected", json::object{{"sources", sources}}}};
}

json::array volumes(const Plan& plan, const Sources& sources) {
  json::value annotations = from_field("metadata.annotations");
  set(annotations, "path", "annotations");
  json::array made = {
      // Not in memory: a tmpfs is sticky, and there Linux lets nobody follow another user's symbolic link.
      {{"name", kTrustVolume}, {"emptyDir", json::object{}}},
      {{"name", kStateVolume}, {"emptyDir", {{"medium", "Memory"}, {"sizeLimit", "1Mi"}}}},
      {{"name", kPodVolume}, {"downwardAPI", json::object{{"items", one(annotations)}}}},
  };
  if (JsonView(plan.token_mount)["name"].text() == kTokenVolume) made.push_back(token_volume());
  made.insert(made.end(), sources.volumes.begin(), sources.volumes.end());
  return made;
}

}  // namespace

Sidecar make_sidecar(JsonView spec, const Plan& plan) {
  const Config& config = plan.config;
  const Sources sources = find_sources(spec, plan);
  const bool borrows_user = sources.uses_socket && plan.preset.user_from_fs_group;
  const auto container = [&](std::string_view name, const json::array& args, const json::array& variables,
                             const json::value& resources, json::array mounts) {
    // See settings::kAnnotationsFile.
    mounts.push_back({{"name", kPodVolume}, {"mountPath", kStandardAccountDir}});
    json::value made = {{"name", name},
                        {"image", config.image},
                        {"imagePullPolicy", config.image_pull_policy},
                        {"args", args},
                        {"resources", resources},
                        {"securityContext", security_context(spec, plan, borrows_user)},
                        {"volumeMounts", mounts}};
    if (!variables.empty()) set(made, "env", variables);
    if (name != kWait) set(made, "restartPolicy", "Always");
    return made;
  };

  json::array containers;
  const json::value state_mount = {{"name", kStateVolume}, {"mountPath", kStateDir}};
  if (plan.resources.spare) {
    containers.push_back(container(kSpare, {"spare", "--injected"}, variables_of(relay_flags(plan)),
                                   *plan.resources.spare, one(state_mount)));
  }

  json::array mounts = {plan.token_mount, {{"name", kTrustVolume}, {"mountPath", kTrustDir}}, state_mount};
  mounts.insert(mounts.end(), sources.mounts.begin(), sources.mounts.end());
  json::value& agent = containers.emplace_back(container(
      kSidecar, {"agent", "--injected"}, agent_variables(spec, plan, sources), plan.resources.agent, mounts));
  const json::array ports = {
      {{"name", "hush-metrics"}, {"containerPort", config.metrics_port}, {"protocol", "TCP"}},
      {{"name", "hush-peer"}, {"containerPort", config.peer_port}, {"protocol", "TCP"}}};
  set(agent, "ports", ports);

  // It holds Patroni back until its CA is in place, which a probe on the agent must not do: a readiness probe
  // would take the database out of service. And while the last init container is a sidecar that is down, the
  // kubelet does not restart Patroni.
  containers.push_back(container(kWait, one("wait"), variables_of(metrics_flag(plan)),
                                 wait_resources(plan.resources.agent, plan.patroni["resources"]), {}));
  return {std::move(containers), volumes(plan, sources), borrows_user};
}

}  // namespace hush::inject
