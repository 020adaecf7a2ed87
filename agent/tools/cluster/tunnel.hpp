#pragma once

#include "net/stream.hpp"
#include "tools/kubeconfig/access.hpp"

namespace hush::cluster {

// A connection to `server` through a proxy, which also resolves its name. An https proxy's certificate is
// checked by `trust`, as in kubectl. The stream expires `timeout` after its start.
Task<net::Stream> tunnel(kubeconfig::Proxy proxy, net::Address server, net::Trust trust, Duration timeout);

}  // namespace hush::cluster
