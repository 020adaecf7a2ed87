#pragma once

#include <optional>
#include <string_view>

#include "sidecar/rules/patch.hpp"
#include "sidecar/rules/pod.hpp"
#include "sidecar/rules/reason.hpp"

// The absorb rule. A patch is absorbed if neither function objects and every peer confirms it.
namespace hush::rules {

// A write to this agent's own pod.
struct PodWrite {
  bool plain_merge = false;  // a merge or strategic-merge PATCH of the pod itself, with no query
  bool own_token = false;
  Patch patch;
};

// Nothing if `write` is a candidate. `shown` is the status that Patroni sees for `pod`: the last one
// absorbed, or else the annotation.
std::optional<Reason> why_no_candidate(const PodWrite& write, const Pod& pod, std::string_view shown);

struct Circumstances {
  bool observing = false;
  bool mirror_started = false;
  bool mirror_live = false;
  bool patroni_watches_mirror = false;
  bool patroni_answers = false;  // on its REST API
  bool status_written_past_gate = false;
};

// Nothing if this member's Patroni will see the overlay. Without that, the agent can neither absorb
// its own member's positions nor confirm a peer's.
std::optional<Reason> why_not_showing(const Circumstances& now);

}  // namespace hush::rules
