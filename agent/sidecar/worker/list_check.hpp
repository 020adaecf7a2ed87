#pragma once

#include <string>

#include "kube/client.hpp"

namespace hush::worker {

// Makes the lists that Patroni makes when its connections are cut: of pods, and of its lock objects. Throws
// Failure unless each succeeds within `limit`. Each has a new connection if `client` has none. `selector` is
// Patroni's, or empty if it is not known.
Task<> check_lists(kube::Client& client, std::string name_space, std::string selector, Duration limit);

}  // namespace hush::worker
