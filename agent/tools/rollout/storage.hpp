#pragma once

#include "tools/rollout/cluster.hpp"

namespace hush::rollout {

// On the pod or its StatefulSet, these state the paths in Patroni's container, for when it cannot be asked.
inline constexpr std::string_view kDataDirAnnotation = "rollout.patroni-hush/data-dir";
inline constexpr std::string_view kWalDirAnnotation = "rollout.patroni-hush/wal-dir";

// For a member that has a pod.
Storage storage_of(const Member& member, const database::Server& server, const Manifests& manifests);

}  // namespace hush::rollout
