#pragma once

#include <string>

#include "tools/status/pod.hpp"

// Judges a member by its pod and by Patroni's status, whatever its agent says. Each function returns a
// sentence, or "" if it finds nothing wrong.
namespace hush::status {

std::string process_fault(const PodSummary& pod);
std::string replication_fault(const PodSummary& pod);
std::string lag_fault(std::uint64_t lag_bytes);

// What it means for clients that one of our containers is down.
std::string effect_on_clients(const PodSummary& pod);

// Whether the pod's status says that it leads, and there is no reason to doubt that status.
bool is_live_leader(const PodSummary& pod);

inline constexpr std::string_view kPausedRemark = "Patroni is paused, so it would not fail over.";
inline constexpr std::string_view kSwitchingOffRemark =
    "The switch to off is not complete: Patroni may still go through our containers.";
inline constexpr std::string_view kNoLeaderRemark = "The cluster has no leader, so it takes no writes.";

}  // namespace hush::status
