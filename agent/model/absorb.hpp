#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "model/patch.hpp"
#include "model/pod.hpp"

// The absorb rule. Only a candidate can be absorbed; the Absorber decides whether it is.
namespace hush::model {

// Why one write to the pod is passed to the API server, even though the member may be hushed.
enum class PassReason { unsupported, token, unreadable, changed, backwards, write_in_flight, refresh };

// The values of the label `reason` of patroni_hush_patches_passed_total.
inline constexpr auto kPassReasons = std::to_array<std::string_view>(
    {"unsupported", "token", "unreadable", "changed", "backwards", "write_in_flight", "refresh"});
static_assert(kPassReasons.size() == static_cast<std::size_t>(PassReason::refresh) + 1);

constexpr std::string_view name(PassReason reason) {
  return kPassReasons.at(static_cast<std::size_t>(reason));
}

// A write to this agent's own pod.
struct PodWrite {
  bool plain_merge = false;  // a merge or strategic-merge PATCH of the pod itself, with no query
  bool own_token = false;
  Patch patch;
};

// Returns nothing if `write` is a candidate. `shown` is the status that Patroni sees for `pod`: the last one
// absorbed, or else the annotation.
std::optional<PassReason> why_no_candidate(const PodWrite& write, const Pod& pod, std::string_view shown);

}  // namespace hush::model
