#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "net/tls.hpp"

struct x509_st;

// Certificates made here are valid from 1970 to 9999: their keys live and die with a pod, and neither
// that pod's age nor a wrong clock may cut Patroni off.
namespace hush::net {

struct Issued {
  std::string ca;  // PEM
  Identity server;
};

// A server certificate for `hosts` (names or IP addresses), from a new CA that is confined to them.
// The CA's key is thrown away.
Result<Issued> issue_server_identity(const std::string& common_name, const std::vector<std::string>& hosts);

Result<Identity> make_self_signed_identity(const std::string& common_name);

// For keys that are read back from a file: each fails unless a client could complete a handshake with them.
Result<> check_identity(const Identity& identity);
Result<> check_issued(const Issued& issued, const std::string& host);

// SHA-256 of the certificate, in hex. Empty if there is none.
std::string fingerprint(const x509_st* certificate);
std::string fingerprint(const Identity& identity);

}  // namespace hush::net
