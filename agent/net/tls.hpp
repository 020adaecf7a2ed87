#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"

struct ssl_ctx_st;

namespace hush::net {

// PEM. One text that holds both parts can serve as both.
struct Identity {
  std::string certificate;  // the leaf, then its chain
  std::string key;
};

struct Trust {
  std::optional<std::string> ca;  // PEM; without it, the system's roots
  std::optional<Identity> identity;
  bool verify = true;
};

// Cheap to copy. Connections keep the context that they began with, so a reload is an assignment.
class TlsContext {
 public:
  static Result<TlsContext> client(const Trust& trust);
  static Result<TlsContext> server(const Identity& identity);

  // For either side of a link on which any certificate is let in, and the caller then compares
  // Stream::peer_fingerprint() with the one that it expects.
  static Result<TlsContext> pinned(const Identity& identity);

  ssl_ctx_st* native() const { return context_.get(); }

 private:
  TlsContext();

  std::shared_ptr<ssl_ctx_st> context_;
};

// Fails unless `pem` holds at least one certificate and no damaged one.
Result<> check_certificates(std::string_view pem);

}  // namespace hush::net
