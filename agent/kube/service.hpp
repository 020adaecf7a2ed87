#pragma once

#include <optional>

#include "net/address.hpp"

namespace hush::kube {

// The API server's address as the kubelet gives it to every container. The arguments are the values of
// KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT, or empty.
std::optional<net::Address> service_address(std::string_view host, std::string_view port);
std::optional<net::Address> service_address_in_environment();

}  // namespace hush::kube
