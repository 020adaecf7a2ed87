#include "sidecar/worker/api_servers.hpp"

namespace hush::worker {

ApiServerFinder::ApiServerFinder(kube::Client& client, gate::Upstream& upstream, const state::Dir& state)
    : client_(client), upstream_(upstream), state_(state), wanted_(state.marked(state::kBypass)) {}

void ApiServerFinder::wanted() {
  wanted_ = true;
  asked_.notify();
  state_.mark(state::kBypass);
}

Task<> ApiServerFinder::run() {
  const auto path = kube::path("v1", "default", "endpoints", "kubernetes");
  for (;;) {
    while (!wanted_) co_await asked_.wait();
    try {
      const auto endpoints = co_await client_.get(path);
      upstream_.prefer(gate::parse_api_servers(endpoints));
    } catch (const Failure& failure) {
      // Patroni, too, gives the bypass up for good at a 403.
      wanted_ = !failure.refused(403);
      if (!wanted_)
        log::info("the pod may not read the API servers' addresses, so the gate uses the API service");
      log::debug("cannot read the API servers' addresses: {}", failure.what());
    }
    // The service stays in the list, so an address that is out of date costs only a failed attempt.
    if (wanted_) co_await asked_.wait(Clock::now() + 1min);
  }
}

}  // namespace hush::worker
