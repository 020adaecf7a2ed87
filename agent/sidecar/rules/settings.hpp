#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sidecar/rules/pod.hpp"
#include "sidecar/rules/timing.hpp"

namespace hush::rules {

enum class Mode { hush, observe, off };
std::string_view name(Mode mode);

enum class Spare { none, up, down };  // `none` if the pod was given no spare
std::string_view name(Spare spare);

// What can be changed while the agent runs.
struct Settings {
  Mode mode = Mode::hush;
  Bytes lag_threshold{16 << 20};
  Duration heartbeat = 2min;
  std::optional<Duration> pod_refresh;

  bool operator==(const Settings&) const = default;
};

// The values in force. The worker owns them, and its parts read them at each decision.
struct Live {
  Settings settings;
  Timing timing;
  Spare spare = Spare::none;
  bool relayed = false;  // some of Patroni's connections are still with the supervisor or the spare
  Duration pass_after_change{};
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
Resolution resolve(const Settings& flags, const Labels& patroni_section, const Labels& hush_annotations);

std::string to_string(const Settings& settings);

// "HUSH_LAG_THRESHOLD" for "lag-threshold"
std::string environment_twin(std::string_view flag);

}  // namespace hush::rules
