#include "cli/relay_flags.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/names.hpp"
#include "kube/service.hpp"
#include "settings/annotations.hpp"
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

// None of this is in the pod's spec, so a release can change it without a new pod. The flags that it stands
// for come later in the table, and so outweigh it.
Setter injected_flag(relay::RelayConfig& config, std::function<void()> also) {
  return [&config, also = std::move(also)](std::string_view text) {
    bool injected = false;
    auto parsed = into(injected)(text);
    if (!injected) return parsed;
    config.fail_open = true;
    config.state_dir = kStateDir;
    config.annotations = settings::parse_annotations(os::read_file(settings::kAnnotationsFile).value_or(""));
    if (also) also();
    return parsed;
  };
}

std::vector<Flag> sidecar_flags(relay::RelayConfig& config, bool for_spare,
                                std::map<std::string_view, Setter> setters) {
  setters.insert({{"state-dir", into_path(config.state_dir)},
                  {"listen", into(config.listen, parse_loopback)},
                  {"upstream", into(config.upstream, parse_upstream)},
                  {"fail-open", into(config.fail_open)}});
  std::vector<Flag> flags;
  for (const settings::Setting& setting : settings::table()) {
    if (for_spare && !setting.for_spare) continue;
    const Setter live = [&](std::string_view text) { return setting.set(config.settings, trim(text)); };
    const Setter& setter = setters.try_emplace(setting.name, live).first->second;
    const bool has_value = !setting.default_value.empty();
    if (has_value) or_fail(setter(setting.default_value));
    flags.push_back({"--" + std::string(setting.name), std::string(setting.form->placeholder),
                     std::string(setting.help), setter,
                     std::string(has_value ? setting.default_value : setting.default_in_words)});
  }
  return flags;
}

void report_missing(std::vector<std::string>& errors, std::string_view flag, const std::string& cause) {
  if (std::ranges::none_of(errors, [&](const std::string& error) { return error.starts_with(flag); }))
    errors.push_back(std::string(flag) + ": " + cause);
}

void complete_config(relay::RelayConfig& config, std::vector<std::string>& errors) {
  const auto first = config.first_settings();
  log::configure(first.log_level, first.log_format);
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
