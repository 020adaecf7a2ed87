#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "model/pod.hpp"

namespace hush::settings {

enum class Mode { hush, observe, off };
std::string_view name(Mode mode);

// What can be changed while the agent runs.
struct Settings {
  Mode mode = Mode::hush;
  Bytes lag_threshold{16 << 20};
  Duration heartbeat = 2min;
  std::optional<Duration> pod_refresh;

  bool operator==(const Settings&) const = default;
};

// Sets one of them by its key in Patroni's configuration, such as "lag_threshold".
Result<> set(Settings& settings, std::string_view key, std::string_view value);

struct Resolution {
  Settings settings;
  std::vector<std::string> complaints;    // about the values that were ignored
  std::string_view mode_source = "flag";  // or "patroni", or "annotation"

  bool operator==(const Resolution&) const = default;
};

// The pod's annotations win over the `hush` section of Patroni's configuration, and that over the flags.
Resolution resolve(const Settings& flags, const model::Labels& patroni_section,
                   const model::Labels& hush_annotations);

std::string to_string(const Settings& settings);

// "HUSH_LAG_THRESHOLD" for "lag-threshold"
std::string environment_twin(std::string_view flag);

}  // namespace hush::settings
