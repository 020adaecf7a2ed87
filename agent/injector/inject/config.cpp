#include "injector/inject/config.hpp"

#include "base/documents/documents.hpp"
#include "base/documents/scalar.hpp"
#include "base/version.hpp"
#include "injector/inject/limits.hpp"
#include "injector/inject/presets_text.hpp"

namespace hush::inject {
namespace {

constexpr std::string_view kDefaultResources =
    "{requests: {cpu: 10m, memory: 32Mi}, limits: {cpu: 250m, memory: 128Mi}}";
// Together 100m and 96Mi. The agent has the larger share, because it ends TLS and parses pods.
constexpr std::string_view kAgentReserves = "{cpu: 75m, memory: 64Mi}";
constexpr std::string_view kSpareReserves = "{cpu: 25m, memory: 32Mi}";

// The member `key`, which must be absent or of this kind. A mistake would otherwise be ignored in silence.
JsonView typed(JsonView parent, std::string_view key, json::kind kind) {
  if (parent[key].exists() && parent[key].value().kind() != kind) {
    const char* expected = kind == json::kind::object  ? "a mapping"
                           : kind == json::kind::array ? "a list"
                           : kind == json::kind::bool_ ? "true or false"
                                                       : "a string (put it in quotes)";
    throw bad_input("`" + std::string(key) + "` must be " + expected);
  }
  return parent[key];
}

void allow_keys(JsonView mapping, std::string_view what, std::initializer_list<std::string_view> keys) {
  if (mapping.exists() && !mapping.value().is_object())
    throw bad_input(std::string(what) + " must be a mapping");
  for (const auto& member : mapping.members()) {
    if (std::ranges::find(keys, std::string_view(member.key())) == keys.end()) {
      throw bad_input(std::string(what) + " has no key `" + std::string(member.key()) + "`");
    }
  }
}

std::string scalar_text(JsonView view) {
  const json::value value = view.copy();
  return value.is_string() ? view.str() : print_scalar(value);
}

void read_text(JsonView parent, std::string_view key, std::string& into) {
  if (const std::string_view text = typed(parent, key, json::kind::string).text(); !text.empty()) into = text;
}

std::uint16_t to_port(JsonView value, std::string_view key) {
  const auto port = parse_port(scalar_text(value));
  if (!port) throw bad_input("`" + std::string(key) + "` must be a number from 1 to 65535");
  return *port;
}

void read_port(JsonView parent, std::string_view key, std::uint16_t& into) {
  if (parent[key].exists()) into = to_port(parent[key], key);
}

std::vector<std::string> read_texts(JsonView parent, std::string_view key) {
  std::vector<std::string> texts;
  for (const json::value& item : typed(parent, key, json::kind::array).items()) {
    if (!item.is_string()) throw bad_input("`" + std::string(key) + "` must be a list of names");
    texts.emplace_back(item.get_string());
  }
  return texts;
}

AgentSettings read_agent_settings(JsonView parent, DsnCheck check_dsn) {
  AgentSettings settings;
  for (const auto& member : typed(parent, "agent", json::kind::object).members()) {
    if (member.value().is_null()) continue;
    const std::string value = scalar_text(member.value());
    check_agent_setting(member.key(), value, check_dsn);
    std::string flag(member.key());
    std::ranges::replace(flag, '_', '-');
    settings[flag] = value;
  }
  return settings;
}

json::value read_resources(JsonView parent, json::value resources) {
  const JsonView given = parent["resources"];
  allow_keys(given, "`resources`", {"requests", "limits"});
  for (const auto& kind : given.members()) {
    allow_keys(kind.value(), "`" + std::string(kind.key()) + "`", {"cpu", "memory", "ephemeral-storage"});
  }
  if (given.exists()) overlay(resources, given.copy());
  // A limit that the user has chosen holds even where it must be reserved.
  if (given["limits"].exists()) overlay(resources.at("reserved"), given["limits"].copy());
  for (const std::string name : {"cpu", "memory", "ephemeral-storage"}) {
    const JsonView request = JsonView(resources)["requests"][name];
    const JsonView limit = JsonView(resources)["limits"][name];
    const auto size = [](JsonView quantity) { return amount(quantity, 0); };
    const bool optional = name == "ephemeral-storage";
    const bool request_fits = size(request) > 0 || (optional && !request.exists());
    const bool limit_fits =
        (size(limit) > 0 && size(limit) >= size(request)) || (optional && !limit.exists());
    if (!request_fits || !limit_fits)
      throw bad_input("`resources` needs a " + name + " request above zero, and a limit that is no smaller");
  }
  return resources;
}

json::value default_resources(std::string_view reserved) {
  json::value resources = read_documents(kDefaultResources).front();
  set(resources, "reserved", read_documents(reserved).front());
  return resources;
}

void read_spare(JsonView source, Config& config) {
  const JsonView spare = source["spare"];
  allow_keys(spare, "`spare`", {"enabled", "resources"});
  if (const JsonView enabled = typed(spare, "enabled", json::kind::bool_); enabled.exists())
    config.spare = enabled.is_true();
  config.spare_resources = read_resources(spare, read_resources(source, default_resources(kSpareReserves)));
}

Match read_match(JsonView source) {
  allow_keys(source, "a preset's `match`",
             {"labels", "container", "variables", "program", "image", "ports", "envFrom"});
  Match match;
  for (const auto& label : typed(source, "labels", json::kind::object).members()) {
    match.labels.emplace(label.key(), scalar_text(label.value()));
  }
  read_text(source, "container", match.container);
  read_text(source, "program", match.program);
  match.variables = read_texts(source, "variables");
  read_text(source, "image", match.image);
  for (const JsonView port : typed(source, "ports", json::kind::array).items())
    match.ports.push_back(to_port(port, "ports"));
  match.env_from = typed(source, "envFrom", json::kind::bool_).is_true();
  if (match.container.empty() && match.program.empty() && match.variables.empty() && match.image.empty() &&
      match.ports.empty()) {
    throw bad_input(
        "a preset's `match` needs `container`, `variables`, `program`, `image` or `ports`, to tell which "
        "container is Patroni's");
  }
  return match;
}

Preset read_preset(JsonView source, DsnCheck check_dsn) {
  allow_keys(
      source, "a preset",
      {"name", "match", "refuse", "socketDirectory", "userFromFsGroup", "secretUserKey", "restCa", "agent"});
  Preset preset;
  read_text(source, "name", preset.name);
  if (!is_dns_name(preset.name))
    throw bad_input("a preset needs a `name` of small letters, digits and dashes");
  for (const json::value& match : typed(source, "match", json::kind::array).items())
    preset.match.push_back(read_match(match));
  read_text(source, "refuse", preset.refuse);
  read_text(source, "socketDirectory", preset.socket_directory);
  read_text(source, "secretUserKey", preset.secret_user_key);
  read_text(source, "restCa", preset.rest_ca);
  preset.user_from_fs_group = typed(source, "userFromFsGroup", json::kind::bool_).is_true();
  preset.agent = read_agent_settings(source, check_dsn);
  return preset;
}

std::vector<Preset> read_presets(JsonView config, DsnCheck check_dsn) {
  std::vector<Preset> presets;
  for (const json::value& source : typed(config, "presets", json::kind::array).items())
    presets.push_back(read_preset(source, check_dsn));
  const std::vector<json::value> built_in = read_documents(kPresetsText);
  for (const JsonView source : built_in.front().get_array()) {
    const bool replaced = std::ranges::find(presets, source["name"].text(), &Preset::name) != presets.end();
    if (!replaced) presets.push_back(read_preset(source, check_dsn));
  }
  return presets;
}

}  // namespace

Config parse_config(std::string_view text, const net::Address& api, DsnCheck check_dsn) {
  const std::vector<json::value> documents = read_documents(text);
  if (documents.size() > 1) throw bad_input("the configuration must be one document");
  const JsonView source = documents.empty() ? JsonView() : documents.front();
  allow_keys(source, "the configuration",
             {"image", "imagePullPolicy", "imagePullSecrets", "resources", "metricsPort", "peerPort",
              "postgres", "agent", "spare", "presets"});

  Config config;
  config.api = api;
  config.check_dsn = check_dsn;
  config.image = "patroni-hush:" + std::string(hush::version());
  read_text(source, "image", config.image);
  check_image(config.image);
  read_text(source, "imagePullPolicy", config.image_pull_policy);
  if (const auto& policy = config.image_pull_policy;
      policy != "Always" && policy != "IfNotPresent" && policy != "Never") {
    throw bad_input("`imagePullPolicy` must be Always, IfNotPresent or Never");
  }
  config.image_pull_secrets = read_texts(source, "imagePullSecrets");
  config.resources = read_resources(source, default_resources(kAgentReserves));
  read_spare(source, config);
  read_port(source, "metricsPort", config.metrics_port);
  read_port(source, "peerPort", config.peer_port);
  if (source["postgres"].exists()) config.postgres = parse_postgres_login(scalar_text(source["postgres"]));
  config.agent = read_agent_settings(source, check_dsn);
  config.presets = std::make_shared<const std::vector<Preset>>(read_presets(source, check_dsn));
  return config;
}

}  // namespace hush::inject
