#include "cli/relay_flags.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "kube/service.hpp"
#include "settings/table.hpp"
#include "sidecar/relay/routes.hpp"

namespace hush::cli {
namespace {

Result<net::Address> parse_loopback(std::string_view text) {
  auto address = net::parse_listen_address(text);
  if (address && net::is_loopback(address->host)) return address;
  return Error{in_quotes(text) + " is not a loopback address with a port; use 127.0.0.1:PORT or [::1]:PORT"};
}

Result<net::Address> parse_upstream(std::string_view text) {
  const auto url = net::parse_url(text);
  if (!url) return url.error();
  if (!url->tls || !url->path.empty() || !url->user.empty())
    return Error{"use https://HOST:PORT or HOST:PORT, with no path or user"};
  return url->address;
}

}  // namespace

Setter into_path(std::filesystem::path& target) {
  return into(target, [](std::string_view text) { return Result<std::filesystem::path>(text); });
}

std::vector<Flag> flags_from_table(const std::map<std::string_view, Setter>& setters) {
  std::vector<Flag> flags;
  for (const settings::Setting& setting : settings::table()) {
    const auto setter = setters.find(setting.name);
    if (setter == setters.end()) continue;
    const bool has_value = !setting.default_value.empty();
    if (has_value) or_fail(setter->second(setting.default_value));
    flags.push_back({"--" + std::string(setting.name), std::string(setting.form->placeholder),
                     std::string(setting.help), setter->second,
                     std::string(has_value ? setting.default_value : setting.default_in_words)});
  }
  return flags;
}

std::vector<Flag> relay_flags(relay::RelayConfig& config) {
  std::map<std::string_view, Setter> setters = {
      {"listen", into(config.listen, parse_loopback)},
      {"upstream", into(config.upstream, parse_upstream)},
      {"shutdown-timeout", into(config.shutdown_timeout, parse_duration)},
      {"fail-open", into(config.fail_open)},
  };
  const std::vector<Flag> logging = log_flags();
  for (const Flag& flag : logging) setters[std::string_view(flag.name).substr(2)] = flag.set;
  return flags_from_table(setters);
}

void report_missing(std::vector<std::string>& errors, std::string_view flag, const std::string& cause) {
  if (std::ranges::none_of(errors, [&](const std::string& error) { return error.starts_with(flag); }))
    errors.push_back(std::string(flag) + ": " + cause);
}

void complete_upstream(relay::RelayConfig& config, std::vector<std::string>& errors) {
  config.fallback = relay::find_fallback(os::read_file("/etc/hosts").value_or(""), config.listen.port);
  config.upstream_in_environment = kube::service_address_in_environment();
  if (!config.upstream) config.upstream = config.upstream_in_environment;
  if (!config.upstream) {
    report_missing(
        errors, "--upstream",
        "it is not given, and KUBERNETES_SERVICE_HOST and _PORT name no API server; use https://HOST:PORT");
  }
  if (config.upstream == config.listen) {
    errors.emplace_back("--upstream: it is the gate's own address; use the API server's");
    config.upstream =
        config.upstream_in_environment != config.listen ? config.upstream_in_environment : std::nullopt;
  }
}

}  // namespace hush::cli
