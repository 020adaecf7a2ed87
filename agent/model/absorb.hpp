#pragma once

#include <optional>
#include <string_view>

#include "model/patch.hpp"
#include "model/pod.hpp"
#include "model/reason.hpp"

// The absorb rule. Only a candidate can be absorbed; the Absorber decides whether it is.
namespace hush::model {

// A write to this agent's own pod.
struct PodWrite {
  bool plain_merge = false;  // a merge or strategic-merge PATCH of the pod itself, with no query
  bool own_token = false;
  Patch patch;
};

// Nothing if `write` is a candidate. `shown` is the status that Patroni sees for `pod`: the last one
// absorbed, or else the annotation.
std::optional<Reason> why_no_candidate(const PodWrite& write, const Pod& pod, std::string_view shown);

}  // namespace hush::model
