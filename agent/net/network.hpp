#pragma once

#include <string>

namespace hush::net {

// Whether an IP address lies in a network such as "10.0.0.0/8". False if either is not what it should be.
bool in_network(const std::string& ip, const std::string& cidr);

}  // namespace hush::net
