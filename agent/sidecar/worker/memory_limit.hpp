#pragma once

#include <filesystem>
#include <optional>

#include "base/result.hpp"
#include "base/units.hpp"

// A container that reaches its memory limit loses all its processes. So the worker has a lower one.
namespace hush::worker {

inline constexpr int kOutOfMemoryStatus = 3;

// Three quarters of the limit of the cgroup that is mounted there, if it has one.
std::optional<Bytes> default_memory_limit(const std::filesystem::path& cgroup);

// From now on, this process exits with kOutOfMemoryStatus once it has more anonymous memory than `limit`.
Result<> limit_memory(Bytes limit);

}  // namespace hush::worker
