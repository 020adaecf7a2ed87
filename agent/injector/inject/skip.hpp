#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace hush::inject {

// Why a pod was left as it was.
enum class SkipReason : std::uint8_t {
  no_patroni,
  unsupported_operator,
  other_store,
  host_network,
  port_taken,
  name_taken,
  no_token,
  own_ca,
  own_api_address,
  bad_annotation,
  malformed,
  ambiguous_container,
  runtime_class,
  limit_range,
  opted_out,  // only in a manifest: the webhook does not look at such a pod
};

// Metric labels, in the order of the enumerators.
inline constexpr auto kSkipLabels = std::to_array<std::string_view>(
    {"no_patroni", "unsupported_operator", "other_store", "host_network", "port_taken", "name_taken",
     "no_token", "own_ca", "own_api_address", "bad_annotation", "malformed", "ambiguous_container",
     "runtime_class", "limit_range", "opted_out"});

struct Skip {
  SkipReason reason;
  // What is the matter with this pod, for a person.
  std::string sentence;

  [[nodiscard]] std::string_view label() const { return kSkipLabels.at(static_cast<std::size_t>(reason)); }
  [[nodiscard]] std::string text() const { return std::string(label()) + ": " + sentence; }
};

}  // namespace hush::inject
