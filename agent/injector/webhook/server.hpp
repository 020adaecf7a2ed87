#pragma once

#include <filesystem>
#include <string>

#include "injector/inject/config.hpp"
#include "injector/webhook/certificate.hpp"
#include "injector/webhook/grants.hpp"
#include "net/address.hpp"

namespace hush::webhook {

struct Options {
  net::Address listen{"", 8443};
  net::Address metrics_listen{"", 9547};
  Duration shutdown_delay = 5s;
  // Where the certificate is mounted. If empty, the webhook makes one and keeps it under these names.
  std::string tls_dir;
  SharedCertificate::Names shared;
  bool read_limit_ranges = false;
  // Where to read them, separated by commas. Everywhere if empty.
  std::string limit_range_namespaces;
  Grants::Options grants;
  net::Address api;
  std::string service_account_dir;

  [[nodiscard]] bool calls_api() const {
    return tls_dir.empty() || read_limit_ranges || !grants.role.empty();
  }
};

// Serves until SIGTERM. Throws Failure if it cannot start.
Task<> serve(Options options, inject::Config config);

}  // namespace hush::webhook
