#pragma once

#include "kube/client.hpp"
#include "sidecar/machines/advert.hpp"
#include "sidecar/mirror/driver.hpp"
#include "sidecar/worker/config.hpp"

namespace hush::worker {

// Tries until it has the pod. That proves the upstream address, the CA, the token and the pod's name.
Task<model::Pod> find_own_pod(kube::Client& client, const AgentConfig& config);

// Keeps `advert` on the pod. While the mirror does not follow the pod, it also reads it now and then,
// so that the agent finds a Patroni that has never come to the gate.
Task<> tend_own_pod(kube::Client& client, const AgentConfig& config, mirror::Driver& driver,
                    machines::Advert advert);

}  // namespace hush::worker
