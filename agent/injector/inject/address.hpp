#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace hush::inject {

struct ApiAddress {
  enum class Kind : std::uint8_t { ipv4, ipv6, name };

  Kind kind = Kind::ipv4;
  // An IP address is in its canonical form, without brackets.
  std::string host;
  std::uint16_t port = 443;

  bool operator==(const ApiAddress&) const = default;

  // host:port, with brackets where they are needed.
  [[nodiscard]] std::string authority() const;
};

std::optional<ApiAddress> parse_address(std::string_view host, std::uint16_t port);
std::optional<ApiAddress> parse_authority(std::string_view text);
std::optional<std::uint16_t> parse_port(std::string_view text);

// A name as Kubernetes allows it for hosts and for most objects.
bool is_dns_name(std::string_view text);

}  // namespace hush::inject
