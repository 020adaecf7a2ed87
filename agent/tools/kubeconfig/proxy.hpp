#pragma once

#include <optional>
#include <string_view>

#include "tools/kubeconfig/access.hpp"

namespace hush::kubeconfig {

// The cluster's `proxy-url`, or else HTTPS_PROXY unless NO_PROXY excepts the server or it is on loopback.
Result<std::optional<Proxy>> find_proxy(const net::Url& server, std::string_view proxy_url,
                                        const Environment& environment);

}  // namespace hush::kubeconfig
