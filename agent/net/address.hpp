#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace hush::net {

struct Address {
  std::string host;  // a name, or an IP address without brackets; empty means every interface
  std::uint16_t port = 0;

  bool operator==(const Address&) const = default;
};

// "host:443", "[::1]:443"
std::string to_string(const Address& address);

bool is_ip(const std::string& host);
bool is_loopback(const std::string& host);

// "127.0.0.1:443", "[::1]:443", "localhost:443", or ":9547" for every interface.
Result<Address> parse_listen_address(std::string_view text);

struct Url {
  bool tls = true;
  Address address;
  std::string path;  // still percent-encoded, with no slash at its end
  std::string user;  // with ":password", if the URL has one
};

// An http or https URL. Without a scheme it is https. An error never repeats a password.
Result<Url> parse_url(std::string_view text);

// For one path segment, or one name or value of a query.
std::string percent_encode(std::string_view text);

}  // namespace hush::net
