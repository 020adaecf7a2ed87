#pragma once

#include <filesystem>
#include <string>

#include "base/log.hpp"
#include "base/result.hpp"

namespace hush::supervisor {

// The folder that the Patroni container has in place of its service account's: a ca.crt with the
// cluster's CA and the gate's, and symlinks to every other file of the real one, so that rotation works.
class TrustDir {
 public:
  struct State {
    bool usable = false;       // Patroni can start with it
    bool trusts_gate = false;  // and would accept the gate's certificate
    bool operator==(const State&) const = default;
  };

  TrustDir(std::filesystem::path folder, const std::filesystem::path& service_account_dir,
           std::string gate_ca);

  // Fills the folder, or brings it up to date. What is there is kept rather than replaced with something
  // worse.
  State sync();

 private:
  Result<> write_bundle() const;
  Result<> link_other_files() const;

  std::filesystem::path folder_;
  std::filesystem::path source_;
  std::string gate_ca_;
  log::Trouble trouble_;
};

}  // namespace hush::supervisor
