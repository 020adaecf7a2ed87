#include "injector/inject/settings.hpp"

#include <array>

#include "base/text.hpp"
#include "injector/inject/address.hpp"
#include "settings/patroni_url.hpp"
#include "settings/settings.hpp"
#include "sidecar/probe/postgres.hpp"

namespace hush::inject {
namespace {

constexpr auto kLive = std::to_array<std::string_view>({"mode", "lag_threshold", "heartbeat", "pod_refresh"});

std::string live_key(std::string_view name) {
  std::string key(name);
  std::ranges::replace(key, '-', '_');
  return key;
}

Result<> check_choice(std::string_view value, std::initializer_list<std::string_view> choices) {
  if (std::ranges::find(choices, trim(value)) != choices.end()) return {};
  std::string names;
  for (const std::string_view choice : choices) names.append(names.empty() ? "" : " or ").append(choice);
  return Error{in_quotes(value) + " is not known; use " + names};
}

// By the functions that read the agent's flags.
Result<> check(std::string_view name, std::string_view value) {
  const auto verdict = [](const auto& parsed) { return parsed ? Result<>() : parsed.error(); };
  if (settings::Settings settings; is_live_setting(name))
    return settings::set(settings, live_key(name), value);
  if (name == "min-interval" || name == "shutdown-timeout" || name == "pass-after-change")
    return verdict(parse_duration(value));
  if (name == "patroni-url") return verdict(settings::parse_patroni_url(value));
  if (name == "postgres-dsn") return verdict(probe::parse_dsn(value));
  if (name == "patroni-server-name") return {};
  if (name == "store") return check_choice(value, {"lease", "configmap"});
  if (name == "log-format") return check_choice(value, {"text", "json"});
  if (name == "log-level") return check_choice(value, {"debug", "info", "warn", "error"});
  throw bad_input("there is no setting `" + std::string(name) + "`");
}

}  // namespace

PostgresLogin parse_postgres_login(std::string_view text) {
  constexpr std::string_view kSecret = "secret/";
  if (text == "socket") return {};
  // YAML reads a bare `off` as false.
  if (text == "off" || text == "false") return {PostgresLogin::Kind::off, {}};
  if (text.starts_with(kSecret) && is_dns_name(text.substr(kSecret.size()))) {
    return {PostgresLogin::Kind::secret, std::string(text.substr(kSecret.size()))};
  }
  throw bad_input("`postgres` must be socket, off or secret/NAME");
}

void check_agent_setting(std::string_view name, std::string_view value) {
  if (const auto checked = check(name, value); !checked)
    throw bad_input("`" + std::string(name) + "`: " + checked.error().message);
}

void check_image(std::string_view image) {
  if (image.empty() || image.find_first_of(" \t\r\n") != std::string_view::npos)
    throw bad_input(in_quotes(image) + " is not an image reference");
}

bool is_live_setting(std::string_view name) {
  return std::ranges::find(kLive, live_key(name)) != kLive.end();
}

}  // namespace hush::inject
