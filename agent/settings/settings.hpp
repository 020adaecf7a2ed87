#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/log.hpp"
#include "base/units.hpp"
#include "model/pod.hpp"

namespace hush::settings {

enum class Mode { hush, observe, relay, off };
std::string_view name(Mode mode);

enum class Store { lease, configmap };

// The settings that the supervisor and the spare follow too.
struct ProcessSettings {
  log::Level log_level = log::Level::info;
  log::Format log_format = log::Format::text;
  Duration shutdown_timeout = 1min;

  bool operator==(const ProcessSettings&) const = default;
};

// What can be changed while the agent runs.
struct Settings : ProcessSettings {
  Mode mode = Mode::hush;
  Bytes lag_threshold{16 << 20};
  Duration heartbeat = 2min;
  std::optional<Duration> pod_refresh;
  Duration min_interval = 10s;
  Store store = Store::lease;
  Duration pass_after_change{};
  std::string patroni_url;
  std::string patroni_server_name;
  std::string postgres_dsn;

  bool operator==(const Settings&) const = default;
};

struct Resolution {
  Settings settings;
  std::vector<std::string> complaints;    // about the values that were ignored
  std::string_view mode_source = "flag";  // or "patroni", or "annotation"

  bool operator==(const Resolution&) const = default;
};

// Only the sidecar has libpq, which judges a connection string.
using DsnCheck = Result<> (*)(std::string_view);

// From the weakest to the strongest: the flags, the annotation patroni-hush/settings, the `hush` section of
// Patroni's configuration, and the pod's annotations that are named after a setting.
Resolution resolve(const Settings& flags, const model::Labels& patroni_section,
                   const model::Labels& hush_annotations, DsnCheck check_dsn = nullptr);

// For the log. It leaves out what may hold a password.
std::string to_string(const Settings& settings);

// "HUSH_LAG_THRESHOLD" for "lag-threshold"
std::string environment_twin(std::string_view flag);

}  // namespace hush::settings
