#pragma once

#include "sidecar/sandbox/landlock.hpp"

// What each of the sidecars' processes may open.
namespace hush::sandbox {

Access for_spare(const std::filesystem::path& state_dir);

// `files` are tokens, certificates, keys and password files, which may be replaced while the agent runs.
//
// The worker reads what the network sends. It may not write the trust dir, where a link would make Patroni
// send any file of its container as its token.
Access for_worker(const std::filesystem::path& state_dir, std::vector<std::filesystem::path> files);

// A child can only narrow its parent's access, so this includes that of every future worker.
Access for_supervisor(Access worker, const std::filesystem::path& trust_dir);

}  // namespace hush::sandbox
