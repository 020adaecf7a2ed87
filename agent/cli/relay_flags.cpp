#include "cli/relay_flags.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "kube/service.hpp"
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

std::vector<Flag> relay_flags(relay::RelayConfig& config) {
  std::vector<Flag> flags = {
      {"--listen", "ADDRESS", "the gate, where Patroni connects; loopback only",
       into(config.listen, parse_loopback), to_string(config.listen)},
      {"--upstream", "URL", "the API server", into(config.upstream, parse_upstream),
       "from KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT"},
      {"--shutdown-timeout", "DURATION",
       "how long to serve on after SIGTERM while Patroni is still connected",
       into(config.shutdown_timeout, parse_duration), hush::to_string(config.shutdown_timeout)},
      {"--fail-open", "", "on bad configuration, log it and relay Patroni's connections instead of exiting",
       into(config.fail_open)},
  };
  for (auto& flag : log_flags()) flags.push_back(std::move(flag));
  return flags;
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
