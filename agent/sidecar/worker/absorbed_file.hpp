#pragma once

#include <filesystem>
#include <optional>

#include "base/result.hpp"
#include "sidecar/machines/peer_messages.hpp"

namespace hush::worker {

// Carries the last absorbed status to the next worker. The file holds the annotation's hash, then the status.
//
// It is kept only in a state dir that is in memory. It changes with every loop of Patroni's, and the worker
// must not wait for a disk while the leader's renewals go through it.
class AbsorbedFile {
 public:
  explicit AbsorbedFile(const std::filesystem::path& state_dir);

  const std::optional<machines::Claim>& held() const { return held_; }

  // After a failure there is no file, rather than an older status.
  Result<> keep(std::optional<machines::Claim> unwritten);

 private:
  std::filesystem::path path_;
  std::optional<machines::Claim> held_;
};

}  // namespace hush::worker
