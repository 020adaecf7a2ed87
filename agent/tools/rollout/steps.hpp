#pragma once

#include "tools/rollout/plan.hpp"

// The steps that one member needs, whatever they cost.
namespace hush::rollout {

// A replacement, or else what can be done in place. With --in-place-only, both.
std::vector<Step> steps_for(const Cluster& cluster, const Member& member, const Admission& admission,
                            const Goal& goal);

// What differs between our parts of two pods, such as "resources of patroni-hush", but for the images.
std::vector<std::string> shape_differences(JsonView present, JsonView next);
// Such as "mode=relay" and "heartbeat=default".
std::vector<std::string> settings_differences(JsonView present, JsonView next);

// The switchover that has to come before this replacement of the leader.
Step switchover_before(const Step& replacement);

// "it has no agent"
std::string reason_text(const Step& step);
// "replace db-1 (it has no agent)"
std::string describe(const Step& step);

}  // namespace hush::rollout
