#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "settings/settings.hpp"

// The agent's settings. Flags, variables and annotations are read from this table, and the chart's schema and
// the reference page are generated from it (see test/unit/injector/generated).
namespace hush::settings {

// Where a setting can be given. Each level includes the ones before it.
enum class Reach : std::uint8_t {
  flag,     // as a flag or a variable
  pod,      // in the chart's `agent`, a preset or the pod's annotations, and so while the agent runs
  cluster,  // in Patroni's configuration
};

// The kind of value that a setting takes.
struct Form {
  std::string_view placeholder;  // in --help; empty for a switch
  std::string_view choices;      // "lease|configmap", in the order of the enumeration
};

struct Setting {
  std::string_view name;  // "lag-threshold"
  const Form* form;
  std::string_view help;
  std::string_view default_value;
  std::string_view default_in_words;  // if there is no fixed value
  Reach reach = Reach::flag;
  Result<> (*set)(Settings&, std::string_view value) = nullptr;  // unless its reach is `flag`
  bool for_spare = false;

  // Whether the agent would accept the value of a live setting.
  [[nodiscard]] Result<> check(std::string_view value) const;
  // One spelling for all that mean the same, such as "16MiB" for "16Mi". The value must have passed check().
  [[nodiscard]] std::string canonical(std::string_view value) const;
};

std::span<const Setting> table();

// Null if there is none. A setting is also found by its key in Patroni's configuration, "lag_threshold".
const Setting* find(std::string_view name);

bool is_live(std::string_view name);

}  // namespace hush::settings
