#pragma once

#include <cstdint>
#include <string>

#include "tools/rollout/cluster.hpp"

// Whether a member's data directory and WAL outlive its pod.
namespace hush::rollout {

// On the pod or its StatefulSet, these state the paths in Patroni's container.
inline constexpr std::string_view kDataDirAnnotation = "rollout.patroni-hush/data-dir";
inline constexpr std::string_view kWalDirAnnotation = "rollout.patroni-hush/wal-dir";

struct Storage {
  enum class Fate : std::uint8_t {
    kept,
    unknown,
    // The data directory may stay, but PostgreSQL cannot start from it.
    partly_lost,
    lost,
  };
  Fate fate = Fate::kept;
  // Unless it is kept: "its data directory /data is on the volume scratch, which ends with the pod".
  std::string why;
  // How the user can state what is not known, or "".
  std::string advice;
};

Storage storage_of(const Cluster& cluster, const Member& member);

}  // namespace hush::rollout
