#pragma once

#include "sidecar/worker/config.hpp"

namespace hush::supervisor {

// The agent's parent process. It fills the trust dir, owns the listening sockets, keeps a worker running
// and relays while there is none. It returns when it is told to stop, or, unless the configuration says
// to fail open, when it cannot start. With `relay_only` it starts no worker.
Result<> run(worker::AgentConfig config, bool relay_only);

}  // namespace hush::supervisor
