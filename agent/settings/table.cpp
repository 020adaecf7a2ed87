#include "settings/table.hpp"

#include <algorithm>
#include <array>

#include <boost/algorithm/string/replace.hpp>

#include "base/text.hpp"
#include "settings/patroni_url.hpp"
#include "settings/settings.hpp"

namespace hush::settings {
namespace {

template <auto Parse>
Result<> parses(std::string_view value) {
  const auto parsed = Parse(value);
  return parsed ? Result<>() : parsed.error();
}

constexpr Form kSwitch{};
constexpr Form kName{"NAME"};
constexpr Form kFile{"FILE"};
constexpr Form kFolder{"DIR"};
constexpr Form kAddress{"ADDRESS"};
constexpr Form kUrl{"URL"};
constexpr Form kSize{"SIZE"};
constexpr Form kDsn{"DSN"};
constexpr Form kMode{"MODE", "hush|observe|off"};
constexpr Form kStore{"KIND", "lease|configmap"};
constexpr Form kLogLevel{"LEVEL", "debug|info|warn|error"};
constexpr Form kLogFormat{"FORMAT", "text|json"};
constexpr Form kDuration{"DURATION", "", parses<parse_duration>};
constexpr Form kPatroniUrl{"URL", "", parses<parse_patroni_url>};

constexpr bool kSpareToo = true;

constexpr auto kTable = std::to_array<Setting>({
    {"mode", &kMode,
     "hush absorbs position-only patches; observe passes and counts them; off sends Patroni straight to the "
     "API server",
     "hush", "", Reach::live},
    {"lag-threshold", &kSize, "publish the status when lag crosses this, or moves by it", "16MiB", "",
     Reach::live},
    {"heartbeat", &kDuration, "publish this often when nothing changes; at least 1s", "2m", "", Reach::live},
    {"pod-refresh", &kDuration,
     "keep positions in the pod's annotation, and write them this often, for readers outside the pod",
     "never", "", Reach::live},
    {"min-interval", &kDuration, "the shortest time between two publications of lag", "10s", "",
     Reach::injected},
    {"store", &kStore, "publish to a lease or a configmap", "lease", "", Reach::injected},
    {"pass-after-change", &kDuration,
     "pass patches until one is written this long after a change of role or state", "0", "", Reach::injected},
    {"patroni-url", &kPatroniUrl, "this member's REST API", "", "the pod's api_url", Reach::injected},
    {"patroni-server-name", &kName, "the name in its certificate", "", "the URL's host", Reach::injected},
    {"patroni-ca", &kFile, "the CA of that certificate", "", "the system's", Reach::flag},
    {"patroni-cert", &kFile, "a client certificate for the REST API", "", "", Reach::flag},
    {"patroni-key", &kFile, "that certificate's key", "", "in the certificate's file", Reach::flag},
    {"postgres-dsn", &kDsn,
     "a libpq connection string for any user; PGPASSWORD works, Kerberos and LDAP look-ups do not", "",
     "REST only", Reach::injected},
    {"pod-name", &kName, "this pod", "", "the host name", Reach::flag},
    {"namespace", &kName, "its namespace", "", "the service account's", Reach::flag},
    {"peer-listen", &kAddress, "where other agents connect", ":9548", "", Reach::flag},
    {"metrics-listen", &kAddress, "serves /metrics, /healthz and /readyz", ":9547", "", Reach::flag},
    {"service-account-dir", &kFolder, "holds the real token, CA and namespace",
     "/var/run/secrets/kubernetes.io/serviceaccount", "", Reach::flag},
    {"trust-dir", &kFolder,
     "the folder that Patroni mounts as its service account's; without it nothing is absorbed", "", "",
     Reach::flag},
    {"memory-limit", &kSize, "replace a worker that grows past this; 0 for no limit", "",
     "3/4 of the container's", Reach::flag},
    {"state-dir", &kFolder, "holds the keys and the spare's socket; it should outlive the container", "",
     "a temporary folder", Reach::flag, kSpareToo},
    {"listen", &kAddress, "where Patroni connects; loopback only", "127.0.0.1:443", "", Reach::flag,
     kSpareToo},
    {"upstream", &kUrl, "the API server", "", "from KUBERNETES_SERVICE_HOST", Reach::flag, kSpareToo},
    {"shutdown-timeout", &kDuration,
     "how long to serve a connected Patroni after SIGTERM, if nothing can take over", "1m", "",
     Reach::injected, kSpareToo},
    {"fail-open", &kSwitch, "on bad configuration, log it and relay instead of exiting", "",
     "off; on when injected", Reach::flag, kSpareToo},
    {"log-level", &kLogLevel, "debug, info, warn or error", "info", "", Reach::injected, kSpareToo},
    {"log-format", &kLogFormat, "text or json", "text", "", Reach::injected, kSpareToo},
});

std::string key_of(const Setting& setting) {
  return boost::replace_all_copy(std::string(setting.name), "-", "_");
}

}  // namespace

Result<> Setting::check(std::string_view value) const {
  if (Settings scratch; reach == Reach::live) return set(scratch, key_of(*this), value);
  if (form->check != nullptr) return form->check(value);
  const auto choices = split(form->choices, '|');
  if (form->choices.empty() || std::ranges::find(choices, trim(value)) != choices.end()) return {};
  return Error{in_quotes(value) + " is not known; use " +
               boost::replace_all_copy(std::string(form->choices), "|", " or ")};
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
  const auto* found = std::ranges::find_if(kTable, [&](const Setting& setting) {
    return setting.name == name || (setting.reach == Reach::live && key_of(setting) == name);
  });
  return found == kTable.end() ? nullptr : found;
}

bool is_live(std::string_view name) {
  const Setting* setting = find(name);
  return setting != nullptr && setting->reach == Reach::live;
}

}  // namespace hush::settings
