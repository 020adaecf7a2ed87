#pragma once

#include <filesystem>

#include "net/certificates.hpp"

namespace hush::supervisor {

// Makes the state dir. If `path` is empty it is set to a temporary folder, which goes with this object,
// or stays empty where none can be made: the agent can do without.
class StateDir {
 public:
  explicit StateDir(std::filesystem::path& path);
  StateDir(const StateDir&) = delete;
  StateDir& operator=(const StateDir&) = delete;
  ~StateDir();

  const std::filesystem::path& temporary() const { return temporary_; }

 private:
  std::filesystem::path temporary_;
};

struct Keys {
  net::Issued gate;
  net::Identity peer;
};

// Reads them from `state_dir`, or makes them and keeps them there. With the same keys, a restarted agent
// leaves the pod's annotation alone, and stays trusted by clients that have read ca.crt only once.
Result<Keys> load_or_make_keys(const std::filesystem::path& state_dir, const std::string& gate_ip);

}  // namespace hush::supervisor
