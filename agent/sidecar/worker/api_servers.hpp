#pragma once

#include "kube/client.hpp"
#include "sidecar/gate/upstream.hpp"
#include "sidecar/state/dir.hpp"

namespace hush::worker {

// Does for Patroni what its bypass_api_service would have done: dials the API servers' own addresses.
class ApiServerFinder {
 public:
  ApiServerFinder(kube::Client& client, gate::Upstream& upstream, const state::Dir& state);

  // Patroni asks only once in its life, so this is remembered across restarts.
  void wanted();

  Task<> run();

 private:
  kube::Client& client_;
  gate::Upstream& upstream_;
  const state::Dir& state_;
  bool wanted_;
  net::Signal asked_;
};

}  // namespace hush::worker
