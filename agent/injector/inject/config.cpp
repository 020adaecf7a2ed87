#include "injector/inject/config.hpp"

#include "base/documents/documents.hpp"
#include "base/documents/scalar.hpp"
#include "base/version.hpp"
#include "injector/inject/presets_text.hpp"
#include "injector/inject/resources.hpp"

namespace hush::inject {
namespace {

constexpr std::string_view kDefaultResources =
    "{requests: {cpu: 10m, memory: 32Mi}, limits: {cpu: 250m, memory: 128Mi}}";

// A mistyped key would otherwise be ignored in silence.
void allow_keys(const json::value& mapping, std::string_view what,
                std::initializer_list<std::string_view> keys) {
  if (!mapping.is_object()) throw bad_input(std::string(what) + " must be a mapping");
  for (const auto& member : mapping.get_object()) {
    if (std::ranges::find(keys, std::string_view(member.key())) == keys.end()) {
      throw bad_input(std::string(what) + " has no key `" + std::string(member.key()) + "`");
    }
  }
}

std::string scalar_text(const json::value& value) {
  return value.is_string() ? std::string(value.get_string()) : print_scalar(value);
}

void read_text(const json::value& parent, std::string_view key, std::string& into) {
  if (const std::string_view text = text_at(parent, key); !text.empty()) into = text;
}

void read_port(const json::value& parent, std::string_view key, std::uint16_t& into) {
  const json::value* value = field(parent, key);
  if (value == nullptr) return;
  const auto port = parse_port(scalar_text(*value));
  if (!port) throw bad_input("`" + std::string(key) + "` must be a number from 1 to 65535");
  into = *port;
}

std::vector<std::string> read_texts(const json::value& parent, std::string_view key) {
  std::vector<std::string> texts;
  for (const json::value& item : list_at(parent, key)) {
    if (!item.is_string()) throw bad_input("`" + std::string(key) + "` must be a list of names");
    texts.emplace_back(item.get_string());
  }
  return texts;
}

AgentSettings read_agent_settings(const json::value& parent) {
  AgentSettings settings;
  for (const auto& member : object_at(parent, {"agent"}).get_object()) {
    if (member.value().is_null()) continue;
    const std::string value = scalar_text(member.value());
    check_agent_setting(member.key(), value);
    settings.emplace(member.key(), value);
  }
  return settings;
}

json::value read_resources(const json::value& parent, json::value resources) {
  const json::value& given = object_at(parent, {"resources"});
  allow_keys(given, "`resources`", {"requests", "limits"});
  overlay(resources, given);
  for (const std::string name : {"cpu", "memory"}) {
    const auto amount = [&](std::string_view kind) {
      const json::value* quantity = field(object_at(resources, {kind}), name);
      return quantity == nullptr ? 0 : parse_quantity(*quantity).value_or(0);
    };
    if (amount("requests") <= 0 || amount("limits") < amount("requests")) {
      throw bad_input("`resources` needs a " + name + " request above zero, and a limit that is no smaller");
    }
  }
  return resources;
}

void read_spare(const json::value& source, Config& config) {
  const json::value& spare = object_at(source, {"spare"});
  allow_keys(spare, "`spare`", {"enabled", "resources"});
  if (const json::value* enabled = field(spare, "enabled")) {
    if (!enabled->is_bool()) throw bad_input("`spare.enabled` must be true or false");
    config.spare = enabled->get_bool();
  }
  config.spare_resources = read_resources(spare, config.resources);
}

Match read_match(const json::value& source) {
  allow_keys(source, "a preset's `match`", {"labels", "container", "variables", "program"});
  Match match;
  for (const auto& label : object_at(source, {"labels"}).get_object()) {
    match.labels.emplace(label.key(), scalar_text(label.value()));
  }
  read_text(source, "container", match.container);
  read_text(source, "program", match.program);
  match.variables = read_texts(source, "variables");
  if (match.container.empty() && match.program.empty() && match.variables.empty()) {
    throw bad_input(
        "a preset's `match` needs `container`, `variables` or `program`, to tell which container is "
        "Patroni's");
  }
  return match;
}

Preset read_preset(const json::value& source) {
  allow_keys(
      source, "a preset",
      {"name", "match", "refuse", "socketDirectory", "userFromFsGroup", "secretUserKey", "restCa", "agent"});
  Preset preset;
  read_text(source, "name", preset.name);
  if (!is_dns_name(preset.name))
    throw bad_input("a preset needs a `name` of small letters, digits and dashes");
  for (const json::value& match : list_at(source, "match")) preset.match.push_back(read_match(match));
  read_text(source, "refuse", preset.refuse);
  read_text(source, "socketDirectory", preset.socket_directory);
  read_text(source, "secretUserKey", preset.secret_user_key);
  read_text(source, "restCa", preset.rest_ca);
  preset.user_from_fs_group = is_true(source, "userFromFsGroup");
  preset.agent = read_agent_settings(source);
  return preset;
}

std::vector<Preset> read_presets(const json::value& config) {
  std::vector<Preset> presets;
  for (const json::value& source : list_at(config, "presets")) presets.push_back(read_preset(source));
  const std::vector<json::value> built_in = read_documents(kPresetsText);
  for (const json::value& source : built_in.front().get_array()) {
    const bool replaced = std::ranges::find(presets, text_at(source, "name"), &Preset::name) != presets.end();
    if (!replaced) presets.push_back(read_preset(source));
  }
  return presets;
}

}  // namespace

Config parse_config(std::string_view text, const ApiAddress& api) {
  const std::vector<json::value> documents = read_documents(text);
  if (documents.size() > 1) throw bad_input("the configuration must be one document");
  const json::value source = documents.empty() ? json::value(json::object_kind) : documents.front();
  allow_keys(source, "the configuration",
             {"image", "imagePullPolicy", "imagePullSecrets", "resources", "metricsPort", "peerPort",
              "postgres", "agent", "spare", "presets"});

  Config config;
  config.api = api;
  config.image = "patroni-hush:" + std::string(hush::version());
  read_text(source, "image", config.image);
  read_text(source, "imagePullPolicy", config.image_pull_policy);
  if (const auto& policy = config.image_pull_policy;
      policy != "Always" && policy != "IfNotPresent" && policy != "Never") {
    throw bad_input("`imagePullPolicy` must be Always, IfNotPresent or Never");
  }
  config.image_pull_secrets = read_texts(source, "imagePullSecrets");
  config.resources = read_resources(source, read_documents(kDefaultResources).front());
  read_spare(source, config);
  read_port(source, "metricsPort", config.metrics_port);
  read_port(source, "peerPort", config.peer_port);
  if (const json::value* login = field(source, "postgres"))
    config.postgres = parse_postgres_login(scalar_text(*login));
  config.agent = read_agent_settings(source);
  config.presets = read_presets(source);
  return config;
}

}  // namespace hush::inject
