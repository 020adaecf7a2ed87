#include "injector/inject/plan.hpp"

#include <array>
#include <set>

#include "base/names.hpp"
#include "injector/inject/container.hpp"

namespace hush::inject {
namespace {

using Verdict = std::optional<Skip>;

// Annotations that are results, or that are read elsewhere.
constexpr std::array<std::string_view, 7> kNotSettings = {"injected", "skipped", "host-conf", "peer",
                                                          "status",   "preset",  "container"};

constexpr std::array<std::string_view, 8> kOtherStores = {
    "ETCD_HOST*",    "ETCD3_HOST*",      "CONSUL_HOST",         "ZOOKEEPER_HOSTS",
    "PATRONI_ETCD*", "PATRONI_CONSUL_*", "PATRONI_ZOOKEEPER_*", "PATRONI_RAFT_*"};

Verdict choose_preset(const json::value& pod, Plan& plan) {
  const json::value& annotations = object_at(pod, {"metadata", "annotations"});
  const json::array& containers = list_at(object_at(pod, {"spec"}), "containers");
  const std::string_view preset_name = text_at(annotations, "patroni-hush/preset");
  const std::string_view container_name = text_at(annotations, "patroni-hush/container");
  const std::vector<Preset>& presets = plan.config.presets;
  const auto choose = [&](const Preset& preset, const json::value& container) -> Verdict {
    plan.preset = preset;
    plan.patroni = container;
    if (!preset.refuse.empty()) return Skip{SkipReason::unsupported_operator, preset.refuse};
    return std::nullopt;
  };

  const json::value* patroni =
      container_name.empty() ? nullptr : find_item(containers, "name", container_name);
  if (!container_name.empty() && patroni == nullptr) {
    return Skip{SkipReason::bad_annotation, "patroni-hush/container names no container of this pod"};
  }
  const auto forced =
      std::ranges::find(presets, preset_name.empty() ? "patroni" : preset_name, &Preset::name);
  if (forced == presets.end()) return Skip{SkipReason::bad_annotation, "patroni-hush/preset names no preset"};

  for (const Preset& preset : presets) {
    if (const json::value* found = find_patroni(preset, pod, container_name)) {
      return choose(preset_name.empty() ? preset : *forced, *found);
    }
  }
  if (patroni == nullptr && !preset_name.empty()) {
    // The preset is certain, so its container counts whatever the labels are.
    for (const Match& match : forced->match) {
      if (patroni == nullptr && !match.container.empty())
        patroni = find_item(containers, "name", match.container);
    }
  }
  if (patroni != nullptr) return choose(*forced, *patroni);
  return Skip{
      SkipReason::no_patroni,
      "no container seems to run Patroni; if one does, name it in the annotation patroni-hush/container"};
}

void apply_annotation(std::string_view name, std::string_view value, Plan& plan) {
  if (name == "inject" || name == "spare") {
    if (value != "true" && value != "false") throw bad_input(R"(it must be "true" or "false")");
    if (name == "spare") plan.config.spare = value == "true";
  } else if (name == "image") {
    if (value.empty() || value.find_first_of(" \t\r\n") != std::string_view::npos)
      throw bad_input("it must be an image reference");
    plan.config.image = value;
  } else if (name == "postgres") {
    plan.config.postgres = parse_postgres_login(value);
  } else if (name == "upstream") {
    const auto address = parse_authority(value);
    if (!address) throw bad_input("it must be HOST:PORT");
    plan.upstream = *address;
  } else if (name == "metrics-port" || name == "peer-port") {
    const auto port = parse_port(value);
    if (!port) throw bad_input("it must be a number from 1 to 65535");
    (name == "peer-port" ? plan.config.peer_port : plan.config.metrics_port) = *port;
  } else if (std::ranges::find(kNotSettings, name) == kNotSettings.end()) {
    check_agent_setting(name, value);
    // Copied into a variable, a live setting would outlast its annotation.
    if (!is_live_setting(name)) plan.config.agent[std::string(name)] = value;
  }
}

Verdict apply_overrides(const json::value& pod, Plan& plan) {
  for (const auto& [name, value] : plan.preset.agent) plan.config.agent[name] = value;
  const json::value& annotations = object_at(pod, {"metadata", "annotations"});
  for (const auto& annotation : annotations.get_object()) {
    const std::string_view key = annotation.key();
    if (!key.starts_with(kKeyPrefix)) continue;
    try {
      apply_annotation(key.substr(kKeyPrefix.size()), text_at(annotations, key), plan);
    } catch (const Failure& error) {
      return Skip{SkipReason::bad_annotation, std::string(key) + ": " + error.what()};
    }
  }
  return std::nullopt;
}

Verdict check_patroni(const json::value& /*pod*/, Plan& plan) {
  const auto is_set = [&](std::string_view name) { return has_variable(plan.patroni, name); };
  // Spilo prefers Kubernetes to any other store once this is set.
  if (!is_set("DCS_ENABLE_KUBERNETES_API") && std::ranges::any_of(kOtherStores, is_set)) {
    return Skip{SkipReason::other_store,
                "Patroni keeps its state outside Kubernetes, so it does not write to this pod"};
  }
  if (is_set("PATRONI_KUBERNETES_CACERT") || is_set("KUBERNETES_CACERT") ||
      mount_at(plan.patroni, std::string(kStandardAccountDir) + "/ca.crt") != nullptr) {
    return Skip{SkipReason::own_ca,
                "Patroni has a CA of its own for the API server, so it would not trust the gate"};
  }
  return std::nullopt;
}

Verdict check_network(const json::value& pod, Plan& plan) {
  const json::value& spec = object_at(pod, {"spec"});
  if (is_true(spec, "hostNetwork")) {
    return Skip{SkipReason::host_network, "with hostNetwork the gate would take a port of the node"};
  }
  const std::set<std::int64_t> needed = {plan.config.api.port, plan.config.metrics_port,
                                         plan.config.peer_port};
  if (needed.size() < 3)
    return Skip{SkipReason::port_taken, "the gate, metrics and peers need three different ports"};
  for (const json::value* container : other_containers(spec)) {
    const std::string name(text_at(*container, "name"));
    if (is_ours(*container))
      return Skip{SkipReason::name_taken, "a regular container is already named " + name};
    for (const json::value& port : list_at(*container, "ports")) {
      const json::value* number = field(port, "containerPort");
      const std::string_view protocol = text_at(port, "protocol");
      if (number != nullptr && number->is_int64() && needed.contains(number->get_int64()) &&
          (protocol.empty() || protocol == "TCP")) {
        return Skip{SkipReason::port_taken,
                    "container " + name + " uses port " + std::to_string(number->get_int64())};
      }
    }
  }
  return std::nullopt;
}

// Where Patroni has been given another way to the API server, the agent takes that way.
Verdict adopt_upstream(const json::value& /*pod*/, Plan& plan) {
  const std::string_view host = literal_variable(plan.patroni, "KUBERNETES_SERVICE_HOST");
  if (host == kGateName || !has_variable(plan.patroni, "KUBERNETES_SERVICE_HOST")) return std::nullopt;
  const auto port = has_variable(plan.patroni, "KUBERNETES_SERVICE_PORT")
                        ? parse_port(literal_variable(plan.patroni, "KUBERNETES_SERVICE_PORT"))
                        : plan.config.api.port;
  const auto address = port ? parse_address(host, *port) : std::nullopt;
  if (!address) {
    return Skip{SkipReason::own_api_address,
                "Patroni's KUBERNETES_SERVICE_HOST and _PORT are not a plain host and port"};
  }
  plan.upstream = *address;
  return std::nullopt;
}

Verdict check_upstream(const json::value& /*pod*/, Plan& plan) {
  const std::string& host = plan.upstream.host;
  const bool is_local = host == "127.0.0.1" || host == "::1" || host == "localhost" || host == kGateName;
  if (is_local && plan.upstream.port == plan.config.api.port) {
    return Skip{SkipReason::port_taken,
                "the API server's address " + plan.upstream.authority() + " is the gate's own"};
  }
  return std::nullopt;
}

std::optional<json::value> find_token_mount(const json::value& spec, const json::value& patroni,
                                            Stage stage) {
  const json::array& volumes = list_at(spec, "volumes");
  std::vector<const json::value*> mounts = {mount_at(patroni, kStandardAccountDir),
                                            mount_at(patroni, kAccountDir)};
  if (const json::value* sidecar = find_item(list_at(spec, "initContainers"), "name", kSidecar)) {
    mounts.push_back(mount_at(*sidecar, kAccountDir));
  }
  for (const json::value* mount : mounts) {
    if (mount == nullptr || text_at(*mount, "name") == kTrustVolume) continue;
    const json::value* volume = find_item(volumes, "name", text_at(*mount, "name"));
    if (volume == nullptr) continue;
    // An empty folder there is the usual way to keep the token from one container.
    return field(*volume, "emptyDir") != nullptr ? std::nullopt : std::optional(*mount);
  }

  const json::value* automount = field(spec, "automountServiceAccountToken");
  const bool will_get_one = stage == Stage::manifest && (automount == nullptr || *automount != false);
  const json::value* standard = mounts.front();
  const bool had_one = standard != nullptr && text_at(*standard, "name") == kTrustVolume;
  if (will_get_one || had_one) return json::value{{"name", kTokenVolume}};
  return std::nullopt;
}

}  // namespace

std::variant<Plan, Skip> make_plan(const json::value& pod, const Config& config, Stage stage) {
  Plan plan{.config = config, .preset = {}, .patroni = {}, .token_mount = {}, .upstream = config.api};
  for (const auto step :
       {choose_preset, apply_overrides, check_patroni, check_network, adopt_upstream, check_upstream}) {
    if (Verdict skip = step(pod, plan)) return *skip;
  }
  const auto mount = find_token_mount(object_at(pod, {"spec"}), plan.patroni, stage);
  if (!mount) return Skip{SkipReason::no_token, "Patroni's container has no service-account token"};
  plan.token_mount = *mount;
  set(plan.token_mount, "mountPath", kAccountDir);
  set(plan.token_mount, "readOnly", true);
  return plan;
}

}  // namespace hush::inject
