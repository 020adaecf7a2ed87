#include "net/network.hpp"

#include <boost/asio/ip/address.hpp>
#include <boost/asio/ip/network_v4.hpp>
#include <boost/asio/ip/network_v6.hpp>

namespace hush::net {

bool in_network(const std::string& ip, const std::string& cidr) {
  namespace ips = boost::asio::ip;
  boost::system::error_code error;
  const ips::address address = ips::make_address(ip, error);
  if (error) return false;
  const auto holds = [&error]<class Network>(const Network& network, const auto& host) {
    return !error && Network(host, network.prefix_length()).network() == network.network();
  };
  return address.is_v4() ? holds(ips::make_network_v4(cidr, error), address.to_v4())
                         : holds(ips::make_network_v6(cidr, error), address.to_v6());
}

}  // namespace hush::net
