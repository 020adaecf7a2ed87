#pragma once

#include "tools/rollout/plan.hpp"

namespace hush::rollout {

// Why a ResourceQuota would keep one of these pods from coming back. Each is gone before its successor is
// made, so it needs room only for what the successor adds. A quota with scopes counts only if `refusal`, the
// API server's words about one more pod, names it.
std::optional<Obstacle> why_no_room(const boost::json::array& quotas, const std::vector<Manifests>& replaced,
                                    std::string_view refusal);

}  // namespace hush::rollout
