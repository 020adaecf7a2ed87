#include "sidecar/relay/routes.hpp"

#include <algorithm>
#include <sstream>

#include "base/names.hpp"
#include "base/text.hpp"

namespace hush::relay {

std::optional<net::Address> find_fallback(std::string_view hosts, std::uint16_t port) {
  for (const auto line : split(hosts, '\n')) {
    std::istringstream words(std::string(line.substr(0, line.find('#'))));
    std::string ip;
    if (!(words >> ip) || !net::is_ip(ip) || net::is_loopback(ip)) continue;
    for (std::string name; words >> name;) {
      if (name == kGateName) return net::Address{ip, port};
    }
  }
  return std::nullopt;
}

std::vector<net::Address> routes(const RelayConfig& config, bool upstream_proved) {
  std::vector<net::Address> found;
  const auto proved = upstream_proved ? config.upstream : std::nullopt;
  for (const bool ips : {true, false}) {
    for (const auto* address :
         {&proved, &config.upstream_in_environment, &config.fallback, &config.upstream}) {
      if (*address && net::is_ip((*address)->host) == ips &&
          std::ranges::find(found, **address) == found.end())
        found.push_back(**address);
    }
  }
  return found;
}

}  // namespace hush::relay
