#include "kube/service.hpp"

#include <cstdlib>

#include "base/text.hpp"

namespace hush::kube {

std::optional<net::Address> service_address(std::string_view host, std::string_view port) {
  const auto number = parse_integer<std::uint16_t>(port.empty() ? "443" : port);
  if (host.empty() || !number) return std::nullopt;
  return net::Address{std::string(host), *number};
}

std::optional<net::Address> service_address_in_environment() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string_view(value != nullptr ? value : "");
  };
  return service_address(variable("KUBERNETES_SERVICE_HOST"), variable("KUBERNETES_SERVICE_PORT"));
}

}  // namespace hush::kube
