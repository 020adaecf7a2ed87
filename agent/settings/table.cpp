#include "settings/table.hpp"

#include <algorithm>
#include <array>

#include <boost/algorithm/string/replace.hpp>

#include "base/text.hpp"
#include "net/address.hpp"

namespace hush::settings {
namespace {

constexpr Form kSwitch{};
constexpr Form kName{"NAME"};
constexpr Form kFile{"FILE"};
constexpr Form kFolder{"DIR"};
constexpr Form kAddress{"ADDRESS"};
constexpr Form kUrl{"URL"};
constexpr Form kSize{"SIZE"};
constexpr Form kDsn{"DSN"};
constexpr Form kMode{"MODE", "hush|observe|relay|off"};
constexpr Form kStore{"KIND", "lease|configmap"};
constexpr Form kLogLevel{"LEVEL", "debug|info|warn|error"};
constexpr Form kLogFormat{"FORMAT", "text|json"};
constexpr Form kDuration{"DURATION"};

template <class Choice, const Form& Choices>
Result<Choice> parse_choice(std::string_view value) {
  const auto choices = split(Choices.choices, '|');
  // YAML turns an unquoted off into false.
  const auto found = std::ranges::find(choices, value == "false" ? "off" : value);
  if (found != choices.end()) return static_cast<Choice>(found - choices.begin());
  const auto listed = boost::replace_last_copy(std::string(Choices.choices), "|", " or ");
  return Error{in_quotes(value) + (&Choices == &kMode ? " is not a mode; use " : " is not known; use ") +
               boost::replace_all_copy(listed, "|", ", ")};
}

Result<Bytes> parse_threshold(std::string_view value) {
  auto size = parse_size(value);
  if (size && size->count == 0)
    return Error{in_quotes(value) + " is too small; use a size above zero, such as 16MiB"};
  return size;
}

Result<Duration> parse_heartbeat(std::string_view value) {
  auto period = parse_duration(value);
  if (period && *period < 1s) return Error{in_quotes(value) + " is too short; use 1s or more"};
  return period;
}

Result<std::optional<Duration>> parse_refresh(std::string_view value) {
  const auto period = parse_duration(value == "never" || value == "off" || value == "false" ? "0" : value);
  if (!period) return Error{period.error().message + ", or never"};
  return *period > 0s ? std::optional(*period) : std::nullopt;
}

// The scheme is required, because neither is a safe guess.
Result<std::string_view> check_url(std::string_view value) {
  if (value.find("://") == std::string_view::npos)
    return Error{"the scheme is missing; use http://HOST:PORT or https://HOST:PORT"};
  if (const auto url = net::parse_url(value); !url) return url.error();
  return value;
}

Result<std::string_view> any_text(std::string_view value) {
  return value;
}

template <auto Field, auto Parse>
Result<> into(Settings& settings, std::string_view value) {
  const auto parsed = Parse(value);
  if (!parsed) return parsed.error();
  settings.*Field = *parsed;
  return {};
}

constexpr bool kSpareToo = true;

constexpr auto kTable = std::to_array<Setting>({
    {"mode", &kMode, "hush, observe, relay or off", "hush", "", Reach::cluster,
     into<&Settings::mode, parse_choice<Mode, kMode>>},
    {"lag-threshold", &kSize, "publish the status when lag crosses this, or moves by it", "16MiB", "",
     Reach::cluster, into<&Settings::lag_threshold, parse_threshold>},
    {"heartbeat", &kDuration, "publish this often when nothing changes; at least 1s", "2m", "",
     Reach::cluster, into<&Settings::heartbeat, parse_heartbeat>},
    {"pod-refresh", &kDuration,
     "keep positions in the pod's annotation, and write them this often, for readers outside the pod",
     "never", "", Reach::cluster, into<&Settings::pod_refresh, parse_refresh>},
    {"min-interval", &kDuration, "the shortest time between two publications of lag", "10s", "",
     Reach::cluster, into<&Settings::min_interval, parse_duration>},
    {"store", &kStore, "publish to a lease or a configmap", "lease", "", Reach::cluster,
     into<&Settings::store, parse_choice<Store, kStore>>},
    {"pass-after-change", &kDuration,
     "pass patches until one is written this long after a change of role or state", "0", "", Reach::cluster,
     into<&Settings::pass_after_change, parse_duration>},
    {"patroni-url", &kUrl, "this member's REST API", "", "the pod's api_url", Reach::pod,
     into<&Settings::patroni_url, check_url>},
    {"patroni-server-name", &kName, "the name in its certificate", "", "the URL's host", Reach::pod,
     into<&Settings::patroni_server_name, any_text>},
    {"patroni-ca", &kFile, "the CA of that certificate", "", "the system's"},
    {"patroni-cert", &kFile, "a client certificate for the REST API", "", ""},
    {"patroni-key", &kFile, "that certificate's key", "", "in the certificate's file"},
    {"postgres-dsn", &kDsn,
     "a libpq connection string for any user; PGPASSWORD works, Kerberos and LDAP look-ups do not", "",
     "REST only", Reach::pod, into<&Settings::postgres_dsn, any_text>},
    {"injected", &kSwitch, "use the injector's folders and its copy of the pod's annotations, and fail open",
     "", "off", Reach::flag, nullptr, kSpareToo},
    {"pod-name", &kName, "this pod", "", "the host name"},
    {"namespace", &kName, "its namespace", "", "the service account's"},
    {"peer-listen", &kAddress, "where other agents connect", ":9548", ""},
    {"metrics-listen", &kAddress, "serves /metrics, /healthz and /readyz", ":9547", ""},
    {"service-account-dir", &kFolder, "holds the real token, CA and namespace",
     "/var/run/secrets/kubernetes.io/serviceaccount", ""},
    {"trust-dir", &kFolder,
     "the folder that Patroni mounts as its service account's; without it nothing is absorbed", "", "",
     Reach::flag},
    {"memory-limit", &kSize, "replace a worker that grows past this; 0 for no limit", "",
     "3/4 of the container's"},
    {"state-dir", &kFolder, "holds the keys and the spare's socket; it should outlive the container", "",
     "a temporary folder", Reach::flag, nullptr, kSpareToo},
    {"listen", &kAddress, "where Patroni connects; loopback only", "127.0.0.1:443", "", Reach::flag, nullptr,
     kSpareToo},
    {"upstream", &kUrl, "the API server", "", "from KUBERNETES_SERVICE_HOST", Reach::flag, nullptr,
     kSpareToo},
    {"shutdown-timeout", &kDuration,
     "how long to serve a connected Patroni after SIGTERM, if nothing can take over", "1m", "",
     Reach::cluster, into<&Settings::shutdown_timeout, parse_duration>, kSpareToo},
    {"fail-open", &kSwitch, "on bad configuration, log it and relay instead of exiting", "", "off",
     Reach::flag, nullptr, kSpareToo},
    {"log-level", &kLogLevel, "debug, info, warn or error", "info", "", Reach::cluster,
     into<&Settings::log_level, parse_choice<log::Level, kLogLevel>>, kSpareToo},
    {"log-format", &kLogFormat, "text or json", "text", "", Reach::cluster,
     into<&Settings::log_format, parse_choice<log::Format, kLogFormat>>, kSpareToo},
});

}  // namespace

Result<> Setting::check(std::string_view value) const {
  Settings scratch;
  return set == nullptr ? Result<>() : set(scratch, trim(value));
}

std::string Setting::canonical(std::string_view value) const {
  value = trim(value);
  if (form == &kSize) return hush::to_string(parse_size(value).value_or(Bytes{}));
  // The words for "never" mean the same as 0.
  if (form == &kDuration) return hush::to_string(parse_duration(value).value_or(Duration{}));
  return std::string(form == &kMode && value == "false" ? "off" : value);
}

std::span<const Setting> table() {
  return kTable;
}

const Setting* find(std::string_view name) {
  const auto dashed = boost::replace_all_copy(std::string(name), "_", "-");
  const auto* found = std::ranges::find(kTable, dashed, &Setting::name);
  return found == kTable.end() ? nullptr : found;
}

bool is_live(std::string_view name) {
  const Setting* setting = find(name);
  return setting != nullptr && setting->reach != Reach::flag;
}

}  // namespace hush::settings
