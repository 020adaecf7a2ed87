#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "kube/client.hpp"
#include "net/tls.hpp"

// The webhook's certificate, and the two places that it can come from.
namespace hush::webhook {

class Certificate {
 public:
  // Takes an identity only if it parses and its key fits, so a half-written one never replaces a good one.
  Result<> offer(const net::Identity& identity);

  const std::optional<net::TlsContext>& context() const { return context_; }

 private:
  net::Identity identity_;
  std::optional<net::TlsContext> context_;
};

// From tls.crt and tls.key in a folder, such as a mounted Secret.
Result<> load_from_folder(const std::filesystem::path& folder, Certificate& certificate);

// Without cert-manager, the replicas make a certificate themselves and share it through a Secret. The chart
// then renders no key, and so renders the same text every time.
class SharedCertificate {
 public:
  struct Names {
    std::string name_space;
    std::string secret;
    std::string service;
    std::string webhook_configuration;
    std::string repair_configuration;  // may be empty
  };

  SharedCertificate(kube::Client& api, Names names) : api_(api), names_(std::move(names)) {}

  // Fills the Secret if it holds nothing usable, and has the API server trust what it holds. Throws
  // Failure.
  Task<> refresh(Certificate& certificate);

 private:
  Task<std::string> load_or_issue(Certificate& certificate);
  Task<> publish_ca(const std::string& name);

  kube::Client& api_;
  Names names_;
  std::string ca_;
  Instant ca_since_;
};

}  // namespace hush::webhook
