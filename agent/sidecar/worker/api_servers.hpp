#pragma once

#include <filesystem>

#include "kube/client.hpp"
#include "sidecar/gate/upstream.hpp"

namespace hush::worker {

// Does for Patroni what its bypass_api_service would have done: dials the API servers' own addresses.
class ApiServerFinder {
 public:
  ApiServerFinder(kube::Client& client, gate::Upstream& upstream, const std::filesystem::path& state_dir);

  // Patroni asks only once in its life, so this is remembered across restarts.
  void wanted();

  Task<> run();

 private:
  kube::Client& client_;
  gate::Upstream& upstream_;
  std::filesystem::path marker_;
  bool wanted_ = false;
  net::Signal asked_;
};

}  // namespace hush::worker
