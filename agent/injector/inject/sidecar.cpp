#include "injector/inject/sidecar.hpp"

#include "base/names.hpp"
#include "injector/inject/sources.hpp"
#include "settings/settings.hpp"
#include "settings/table.hpp"

namespace hush::inject {
namespace {

json::value from_field(std::string_view path) {
  return {{"fieldRef", {{"apiVersion", "v1"}, {"fieldPath", path}}}};
}

// The kubelet expands $(NAME) in a value, and reads $$ as one $.
std::string unexpandable(std::string_view value) {
  std::string escaped;
  for (const char c : value) escaped.append(c == '$' ? 2 : 1, c);
  return escaped;
}

json::array environment(const Plan& plan, const Sources& sources) {
  const Config& config = plan.config;
  AgentSettings flags = {
      {"fail-open", "true"},
      {"listen", net::to_string(gate_address(config.api))},
      {"metrics-listen", ':' + std::to_string(config.metrics_port)},
      {"peer-listen", ':' + std::to_string(config.peer_port)},
      {"service-account-dir", std::string(kAccountDir)},
      {"trust-dir", std::string(kTrustDir)},
      {"state-dir", std::string(kStateDir)},
  };
  // Otherwise the kubelet's own variables name the API server.
  if (!net::is_ip(config.api.host) || plan.upstream != config.api)
    flags["upstream"] = net::to_string(plan.upstream);
  flags.insert(sources.flags.begin(), sources.flags.end());
  for (const auto& [flag, value] : config.agent) flags[flag] = unexpandable(value);

  // These two come first, because a value can refer only to the variables before it.
  json::array variables = {{{"name", "HUSH_POD_NAME"}, {"valueFrom", from_field("metadata.name")}},
                           {{"name", "HUSH_NAMESPACE"}, {"valueFrom", from_field("metadata.namespace")}}};
  for (const auto& [flag, value] : flags)
    variables.push_back({{"name", settings::environment_twin(flag)}, {"value", value}});
  variables.insert(variables.end(), sources.variables.begin(), sources.variables.end());
  return variables;
}

// Those of the agent's variables that the spare reads too.
json::array spare_environment(json::array variables) {
  remove_items(variables, [](JsonView variable) {
    return std::ranges::none_of(settings::table(), [&](const settings::Setting& setting) {
      return setting.for_spare && settings::environment_twin(setting.name) == variable["name"].text();
    });
  });
  return variables;
}

// The sidecars meet the `restricted` level and take Patroni's user. That user can read the token, and
// whatever admits Patroni's container, such as OpenShift's constraints, then admits ours.
json::value security_context(JsonView spec, const Plan& plan, const Sources& sources) {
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
  if (!user.exists() && group > 0 && sources.uses_socket && plan.preset.user_from_fs_group)
    set(context, "runAsUser", group.value_or(0));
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
  json::array made = {
      // Not in memory: a tmpfs is sticky, and there Linux lets nobody follow another user's symbolic link.
      {{"name", kTrustVolume}, {"emptyDir", json::object{}}},
      {{"name", kStateVolume}, {"emptyDir", {{"medium", "Memory"}, {"sizeLimit", "1Mi"}}}},
  };
  if (JsonView(plan.token_mount)["name"].text() == kTokenVolume) made.push_back(token_volume());
  made.insert(made.end(), sources.volumes.begin(), sources.volumes.end());
  return made;
}

}  // namespace

Sidecar make_sidecar(JsonView spec, const Plan& plan) {
  const Config& config = plan.config;
  const Sources sources = find_sources(spec, plan);
  const json::value state_mount = {{"name", kStateVolume}, {"mountPath", kStateDir}};
  json::array mounts = {plan.token_mount, {{"name", kTrustVolume}, {"mountPath", kTrustDir}}, state_mount};
  mounts.insert(mounts.end(), sources.mounts.begin(), sources.mounts.end());

  const auto container = [&](std::string_view name, std::string_view command, const json::array& variables,
                             const json::value& resources, const json::array& volume_mounts) -> json::value {
    return {{"name", name},
            {"image", config.image},
            {"imagePullPolicy", config.image_pull_policy},
            {"args", json::array(1, json::string(command))},
            {"restartPolicy", "Always"},
            {"env", variables},
            {"resources", resources},
            {"securityContext", security_context(spec, plan, sources)},
            {"volumeMounts", volume_mounts}};
  };
  const json::array variables = environment(plan, sources);
  json::value agent = container(kSidecar, "agent", variables, plan.resources.agent, mounts);
  const json::array ports = {
      {{"name", "hush-metrics"}, {"containerPort", config.metrics_port}, {"protocol", "TCP"}},
      {{"name", "hush-peer"}, {"containerPort", config.peer_port}, {"protocol", "TCP"}}};
  set(agent, "ports", ports);
  // The hook holds Patroni back until its CA is in place. There is no probe: a readiness probe would let the
  // agent take the database out of service, and beside a startup probe some kubelets never restart Patroni.
  set(ensure_object(agent, {"lifecycle", "postStart", "exec"}), "command",
      json::array{"patroni-hush", "wait"});

  json::array containers;
  if (plan.resources.spare) {
    // Kubernetes mounts the token in every container that has nothing at this path.
    const json::value no_token = {
        {"name", kHostConfVolume}, {"mountPath", kStandardAccountDir}, {"readOnly", true}};
    containers.push_back(container(kSpare, "spare", spare_environment(variables), *plan.resources.spare,
                                   json::array{state_mount, no_token}));
  }
  containers.push_back(std::move(agent));
  return {std::move(containers), volumes(plan, sources)};
}

}  // namespace hush::inject
