#include "injector/inject/plan.hpp"

#include <array>
#include <set>

#include <boost/algorithm/string/case_conv.hpp>

#include "base/names.hpp"
#include "injector/inject/container.hpp"
#include "injector/inject/detect.hpp"
#include "injector/inject/route.hpp"
#include "injector/inject/store.hpp"

namespace hush::inject {
namespace {

// Annotations that are results, or that are read elsewhere.
constexpr auto kNotSettings = std::to_array<std::string_view>(
    {"injected", "stamp", "written", "requested-image", "skipped", "host-conf", "settings", "preview", "peer",
     "status", "preset", "container", "runtime-class"});

// Runtime classes that run a pod on the node's own kernel.
constexpr auto kOrdinaryRuntimes = std::to_array<std::string_view>({"crun", "nvidia", "runc"});

// JsonView reads a field of the wrong type as empty, and the pod would then be changed on a false picture.
void check_shape(JsonView pod) {
  const auto expect = [](JsonView value, std::string_view name, json::kind kind) {
    if (!value.exists() || value.value().kind() == kind) return;
    throw bad_input(std::string(name) + " must be " + (kind == json::kind::array ? "a list" : "a mapping"));
  };
  expect(pod, "a pod", json::kind::object);
  for (const std::string key : {"metadata", "spec"}) expect(pod[key], '`' + key + '`', json::kind::object);
  for (const std::string key : {"labels", "annotations"})
    expect(pod["metadata"][key], '`' + key + '`', json::kind::object);
  for (const std::string key : {"containers", "initContainers", "volumes"})
    expect(pod["spec"][key], '`' + key + '`', json::kind::array);
  for (const JsonView container : other_containers(pod["spec"])) {
    if (container["name"].text().empty()) throw bad_input("a container must be a mapping with a `name`");
    for (const std::string key : {"env", "ports", "volumeMounts"})
      expect(container[key], '`' + key + '`', json::kind::array);
  }
}

std::optional<Skip> choose_preset(JsonView pod, Plan& plan) {
  const auto detection = detect(pod, *plan.config.presets);
  if (const Skip* skip = std::get_if<Skip>(&detection)) return *skip;
  plan.preset = *std::get<Detected>(detection).preset;
  plan.patroni = std::get<Detected>(detection).container;
  return std::nullopt;
}

void apply_annotation(std::string_view name, std::string_view value, Plan& plan) {
  if (name == "inject" || name == "spare") {
    if (value != "true" && value != "false") throw bad_input(R"(it must be "true" or "false")");
    if (name == "spare") plan.config.spare = value == "true";
  } else if (name == "image") {
    check_image(value);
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
    // The agent follows this annotation itself.
    check_agent_setting(name, value, plan.config.check_dsn);
  }
}

bool agrees(JsonView label) {
  constexpr auto kAgreements =
      std::to_array<std::string_view>({"", "1", "annotated", "enabled", "on", "true", "yes"});
  const std::string word = boost::to_lower_copy(label.str());
  return std::ranges::find(kAgreements, word) != kAgreements.end() || label.text() == "false";
}

std::optional<Skip> apply_overrides(JsonView pod, Plan& plan) {
  // Whoever wrote "no" or "disabled" did not mean to opt in.
  if (const JsonView label = pod.label(kInjectKey); label.exists() && !agrees(label))
    return Skip{SkipReason::bad_annotation, R"(the label patroni-hush/inject must be "true" or "false")"};
  for (const auto& [name, value] : plan.preset.agent) plan.config.agent[name] = value;
  for (const auto& annotation : pod["metadata"]["annotations"].members()) {
    const std::string_view key = annotation.key();
    if (!key.starts_with(kKeyPrefix)) continue;
    try {
      if (!annotation.value().is_string()) throw bad_input("it must be a string (put it in quotes)");
      apply_annotation(key.substr(kKeyPrefix.size()), annotation.value().get_string(), plan);
    } catch (const Failure& error) {
      return Skip{SkipReason::bad_annotation, std::string(key) + ": " + error.what()};
    }
  }
  return std::nullopt;
}

std::optional<Skip> check_ca(JsonView /*pod*/, Plan& plan) {
  if (!has_own_ca(plan.patroni) &&
      !mount_at(plan.patroni, std::string(kStandardAccountDir) + "/ca.crt").exists())
    return std::nullopt;
  return Skip{SkipReason::own_ca,
              "Patroni has a CA of its own for the API server, so it would not trust the gate"};
}

// A sandbox refuses the sysctl only on the node, where no dry run sees it.
std::optional<Skip> check_runtime(JsonView pod, Plan& plan) {
  if (pod["spec"]["os"]["name"].text() == "windows")
    return Skip{SkipReason::runtime_class, "the agent runs only on Linux"};
  const std::string name = pod["spec"]["runtimeClassName"].str();
  if (name.empty() || allows_port(pod["spec"], plan.config.api.port) ||
      pod.annotation("patroni-hush/runtime-class").text() == name ||
      std::ranges::find(kOrdinaryRuntimes, name) != kOrdinaryRuntimes.end()) {
    return std::nullopt;
  }
  return Skip{SkipReason::runtime_class,
              "the runtime class " + name +
                  " may refuse the sysctl net.ipv4.ip_unprivileged_port_start; if it "
                  "does not, name it in the annotation patroni-hush/runtime-class"};
}

std::optional<Skip> choose_resources(JsonView pod, Plan& plan) {
  const auto resources = sidecar_resources(pod["spec"], plan.config);
  if (!resources)
    return Skip{SkipReason::limit_range, "the namespace's LimitRanges leave no room for the agent"};
  plan.resources = *resources;
  return std::nullopt;
}

std::optional<Skip> check_network(JsonView pod, Plan& plan) {
  const JsonView spec = pod["spec"];
  if (spec["hostNetwork"].is_true()) {
    return Skip{SkipReason::host_network, "with hostNetwork the gate would take a port of the node"};
  }
  const std::set<std::int64_t> needed = {plan.config.api.port, plan.config.metrics_port,
                                         plan.config.peer_port};
  if (needed.size() < 3)
    return Skip{SkipReason::port_taken, "the gate, metrics and peers need three different ports"};
  for (const JsonView container : other_containers(spec)) {
    const std::string name = container["name"].str();
    if (is_ours(container))
      return Skip{SkipReason::name_taken, "a regular container is already named " + name};
    for (const JsonView port : container["ports"].items()) {
      const std::int64_t number = port["containerPort"].integer().value_or(0);
      const std::string_view protocol = port["protocol"].text();
      if (needed.contains(number) && (protocol.empty() || protocol == "TCP"))
        return Skip{SkipReason::port_taken, "container " + name + " uses port " + std::to_string(number)};
    }
  }
  return std::nullopt;
}

// Where Patroni has been given another way to the API server, the agent takes that way.
std::optional<Skip> adopt_upstream(JsonView /*pod*/, Plan& plan) {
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

std::optional<Skip> check_upstream(JsonView /*pod*/, Plan& plan) {
  const std::string& host = plan.upstream.host;
  const bool is_local = host == "127.0.0.1" || host == "::1" || host == "localhost" || host == kGateName;
  if (is_local && plan.upstream.port == plan.config.api.port) {
    return Skip{SkipReason::port_taken,
                "the API server's address " + net::to_string(plan.upstream) + " is the gate's own"};
  }
  return std::nullopt;
}

std::optional<json::value> find_token_mount(JsonView spec, JsonView patroni, Stage stage) {
  const JsonView standard = mount_at(patroni, kStandardAccountDir);
  const JsonView agent = spec["initContainers"].find("name", kSidecar);
  for (const JsonView mount : {standard, mount_at(patroni, kAccountDir), mount_at(agent, kAccountDir)}) {
    if (!mount.exists() || mount["name"].text() == kTrustVolume) continue;
    const JsonView volume = spec["volumes"].find("name", mount["name"].text());
    if (!volume.exists()) continue;
    // An empty folder there is the usual way to keep the token from one container.
    return volume["emptyDir"].exists() ? std::nullopt : std::optional(mount.copy());
  }

  const bool will_get_one = stage == Stage::manifest && spec["automountServiceAccountToken"].value() != false;
  const bool had_one = standard["name"].text() == kTrustVolume;
  if (will_get_one || had_one) return json::value{{"name", kTokenVolume}};
  return std::nullopt;
}

}  // namespace

std::variant<Plan, Skip> make_plan(JsonView pod, const Config& config, Stage stage) {
  check_shape(pod);
  Plan plan{.config = config, .upstream = config.api};
  for (const auto step : {choose_preset, apply_overrides, check_ca, check_network, adopt_upstream,
                          check_upstream, check_runtime, choose_resources}) {
    if (std::optional<Skip> skip = step(pod, plan)) return *skip;
  }
  const auto mount = find_token_mount(pod["spec"], plan.patroni, stage);
  if (!mount) return Skip{SkipReason::no_token, "Patroni's container has no service-account token"};
  plan.token_mount = *mount;
  set(plan.token_mount, "mountPath", kAccountDir);
  set(plan.token_mount, "readOnly", true);
  return plan;
}

}  // namespace hush::inject
