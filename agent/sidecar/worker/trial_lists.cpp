#include "sidecar/worker/trial_lists.hpp"

namespace hush::worker {
namespace {

// The API server reads and filters the namespace as it does for Patroni's selector, but sends nothing back.
constexpr std::string_view kQuery = "?labelSelector=patroni-hush%2Ftrial-list%3Dtrue";

Task<> list(kube::Client& client, const std::string& name_space, std::string_view resource, Duration limit) {
  const auto began = Clock::now();
  auto target = kube::path("v1", name_space, resource).append(kQuery);
  co_await client.get(std::move(target));
  if (Clock::now() - began > limit) throw Failure("a list took more than " + hush::to_string(limit));
}

}  // namespace

Task<> try_lists(kube::Client& client, std::string name_space, Duration limit) {
  co_await list(client, name_space, "pods", limit);
  // Nothing says which of the two Patroni uses, but it cannot be one that the pod may not list.
  int forbidden = 0;
  for (const std::string_view resource : {"endpoints", "configmaps"}) {
    try {
      co_await list(client, name_space, resource, limit);
    } catch (const Failure& failure) {
      if (!failure.refused(403) || ++forbidden == 2) throw;
    }
  }
}

}  // namespace hush::worker
