#include "settings/settings.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/text.hpp"
#include "settings/table.hpp"

namespace hush::settings {
namespace {

constexpr auto kModes = std::to_array<std::string_view>({"hush", "observe", "off"});

Result<> set_mode(Mode& mode, std::string_view value) {
  // YAML turns an unquoted off into false.
  const auto* found = std::ranges::find(kModes, value == "false" ? "off" : value);
  if (found == kModes.end()) return Error{in_quotes(value) + " is not a mode; use hush, observe or off"};
  mode = static_cast<Mode>(found - kModes.begin());
  return {};
}

Result<> set_threshold(Bytes& threshold, std::string_view value) {
  const auto size = parse_size(value);
  if (!size) return size.error();
  if (size->count == 0)
    return Error{in_quotes(value) + " is too small; use a size above zero, such as 16MiB"};
  threshold = *size;
  return {};
}

Result<> set_heartbeat(Duration& heartbeat, std::string_view value) {
  const auto period = parse_duration(value);
  if (!period) return period.error();
  if (*period < 1s) return Error{in_quotes(value) + " is too short; use 1s or more"};
  heartbeat = *period;
  return {};
}

Result<> set_refresh(std::optional<Duration>& refresh, std::string_view value) {
  // YAML turns an unquoted off into false.
  const auto period = parse_duration(value == "never" || value == "off" || value == "false" ? "0" : value);
  if (!period) return Error{period.error().message + ", or never"};
  refresh = *period > 0s ? std::optional(*period) : std::nullopt;
  return {};
}

}  // namespace

std::string_view name(Mode mode) {
  return kModes.at(static_cast<std::size_t>(mode));
}

Result<> set(Settings& settings, std::string_view key, std::string_view value) {
  value = trim(value);
  if (key == "mode") return set_mode(settings.mode, value);
  if (key == "lag_threshold") return set_threshold(settings.lag_threshold, value);
  if (key == "heartbeat") return set_heartbeat(settings.heartbeat, value);
  if (key == "pod_refresh") return set_refresh(settings.pod_refresh, value);
  return Error{"there is no such setting; use mode, lag_threshold, heartbeat or pod_refresh"};
}

Resolution resolve(const Settings& flags, const model::Labels& patroni_section,
                   const model::Labels& hush_annotations) {
  Resolution result{flags};
  const auto apply = [&](std::string_view source, std::string_view prefix, std::string_view name,
                         std::string_view key, std::string_view value) {
    if (const auto outcome = set(result.settings, key, value); !outcome) {
      result.complaints.push_back(fmt::format("ignoring {}{}: {}", prefix, name, outcome.error().message));
    } else if (key == "mode") {
      result.mode_source = source;
    }
  };
  for (const auto& [key, value] : patroni_section)
    apply("patroni", "Patroni's setting hush.", key, key, value);
  for (const auto& [name, value] : hush_annotations) {
    auto key = name;
    std::ranges::replace(key, '-', '_');
    // The prefix is shared with the injector's annotations.
    if (is_live(key)) apply("annotation", "the annotation patroni-hush/", name, key, value);
  }
  return result;
}

std::string to_string(const Settings& settings) {
  return fmt::format("mode={} lag_threshold={} heartbeat={} pod_refresh={}", name(settings.mode),
                     hush::to_string(settings.lag_threshold), hush::to_string(settings.heartbeat),
                     settings.pod_refresh ? hush::to_string(*settings.pod_refresh) : "never");
}

std::string environment_twin(std::string_view flag) {
  std::string name = "HUSH_";
  for (const char c : flag) name += c == '-' ? '_' : static_cast<char>(std::toupper(c));
  return name;
}

}  // namespace hush::settings
