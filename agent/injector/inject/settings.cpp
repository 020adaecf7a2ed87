#include "injector/inject/settings.hpp"

#include <array>

#include "base/units.hpp"
#include "injector/inject/address.hpp"

namespace hush::inject {
namespace {

struct Setting {
  std::string_view name;
  std::string_view expected;
  bool (*accepts)(std::string_view);
  bool live = false;
};

bool is_duration(std::string_view text) {
  return static_cast<bool>(parse_duration(text));
}

bool is_size(std::string_view text) {
  return static_cast<bool>(parse_size(text));
}

bool is_text(std::string_view text) {
  return !text.empty();
}

constexpr std::string_view kDuration = "a duration such as 90s or 2m";

constexpr auto kSettings = std::to_array<Setting>({
    // YAML reads a bare `off` as false.
    {"mode", "hush, observe or off",
     [](std::string_view v) { return v == "hush" || v == "observe" || v == "off" || v == "false"; }, true},
    {"lag-threshold", "a size such as 16Mi", is_size, true},
    {"heartbeat", kDuration, is_duration, true},
    {"pod-refresh", "never, or a duration such as 5m",
     [](std::string_view v) { return v == "never" || is_duration(v); }, true},
    {"store", "lease or configmap", [](std::string_view v) { return v == "lease" || v == "configmap"; }},
    {"min-interval", kDuration, is_duration},
    {"shutdown-timeout", kDuration, is_duration},
    {"log-format", "text or json", [](std::string_view v) { return v == "text" || v == "json"; }},
    {"log-level", "debug, info, warn or error",
     [](std::string_view v) { return v == "debug" || v == "info" || v == "warn" || v == "error"; }},
    {"patroni-url", "an http:// or https:// URL",
     [](std::string_view v) { return v.starts_with("http://") || v.starts_with("https://"); }},
    {"patroni-server-name", "a host name", is_text},
    {"postgres-dsn", "a libpq connection string", is_text},
});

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
  const auto* setting = std::ranges::find(kSettings, name, &Setting::name);
  if (setting == kSettings.end()) throw bad_input("there is no setting `" + std::string(name) + "`");
  if (!setting->accepts(value))
    throw bad_input("`" + std::string(name) + "` must be " + std::string(setting->expected));
}

bool is_live_setting(std::string_view name) {
  const auto* setting = std::ranges::find(kSettings, name, &Setting::name);
  return setting != kSettings.end() && setting->live;
}

}  // namespace hush::inject
