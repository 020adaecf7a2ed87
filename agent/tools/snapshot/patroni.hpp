#pragma once

#include "base/json.hpp"
#include "tools/snapshot/cluster.hpp"

// Reads what Patroni writes into the snapshot's types.
namespace hush::snapshot {

// The three numbers of "4.0.6" or "v1.34.3-eks-4096722".
std::optional<Version> parse_version(std::string_view text);

// From a pod's annotation. Nothing unless Patroni has written one.
std::optional<PatroniStatus> noted_status(JsonView pod);
// From that, or from the answer to GET /patroni.
PatroniStatus parse_status(JsonView status);

// Each takes one of Patroni's Endpoints or ConfigMaps, which may be absent.
Lock parse_lock(JsonView lock, JsonView config);
Config parse_config(JsonView config);
SyncState parse_sync(JsonView sync);
Switchover parse_switchover(JsonView failover);

}  // namespace hush::snapshot
