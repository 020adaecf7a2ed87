#pragma once

#include <string>

#include "kube/client.hpp"

namespace hush::worker {

// Makes the lists that Patroni makes when its connections are cut: of pods, and of its lock objects. Throws
// Failure unless each succeeds within `limit`. `client` should have no connection yet.
Task<> try_lists(kube::Client& client, std::string name_space, Duration limit);

}  // namespace hush::worker
