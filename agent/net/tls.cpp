#include "net/tls.hpp"

#include <csignal>
#include <cstdlib>
#include <new>
#include <vector>

#include <unistd.h>

#include "base/text.hpp"
#include "net/openssl.hpp"

namespace hush::net {
namespace {

// Without this callback OpenSSL would ask the terminal for the password of an encrypted key.
int no_password(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) {
  return -1;
}

Result<std::vector<openssl::Certificate>> read_certificates(std::string_view pem) {
  const auto input = openssl::reading(trim(pem));
  std::vector<openssl::Certificate> certificates;
  ERR_clear_error();
  while (auto* certificate = PEM_read_bio_X509(input.get(), nullptr, no_password, nullptr)) {
    certificates.emplace_back(certificate);
  }
  const bool clean_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  const auto reason = openssl::take_error();
  if (!clean_end) return Error{"a PEM certificate is damaged (" + reason + ")"};
  if (certificates.empty()) return Error{"no PEM certificate was found"};
  return certificates;
}

Result<> present(SSL_CTX* context, const Identity& identity) {
  const auto chain = read_certificates(identity.certificate);
  if (!chain) return chain.error();
  const auto input = openssl::reading(trim(identity.key));
  const openssl::Key key(PEM_read_bio_PrivateKey(input.get(), nullptr, no_password, nullptr));
  if (!key) return Error{"no unencrypted PEM private key was found (" + openssl::take_error() + ")"};

  if (EVP_PKEY_is_a(key.get(), "RSA") == 1 && SSL_CTX_get_security_level(context) > 1) {
    if (const int bits = EVP_PKEY_get_bits(key.get()); bits < 2048)
      return Error{"the key has only " + std::to_string(bits) + " bits, and OpenSSL demands at least 2048"};
  }
  bool good = SSL_CTX_use_certificate(context, chain->front().get()) == 1;
  for (std::size_t i = 1; i < chain->size(); ++i)
    good = good && SSL_CTX_add1_chain_cert(context, (*chain)[i].get()) == 1;
  good = good && SSL_CTX_use_PrivateKey(context, key.get()) == 1 && SSL_CTX_check_private_key(context) == 1;
  if (!good)
    return Error{"the certificate and the key cannot be used together (" + openssl::take_error() + ")"};
  return {};
}

// OpenSSL knows only where the system that it was built for keeps its CAs, and a static program runs on
// others.
void trust_system_authorities(SSL_CTX* context) {
  SSL_CTX_set_default_verify_paths(context);
  if (std::getenv(X509_get_default_cert_file_env()) != nullptr) return;
  if (::access(X509_get_default_cert_file(), R_OK) == 0) return;
  for (const char* bundle : {
           "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Alpine
           "/etc/pki/tls/certs/ca-bundle.crt",                   // Red Hat
           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora
           "/etc/ssl/ca-bundle.pem",                             // SUSE
           "/etc/ssl/cert.pem",                                  // Alpine
       }) {
    if (SSL_CTX_load_verify_file(context, bundle) == 1) break;
  }
  ERR_clear_error();
}

}  // namespace

TlsContext::TlsContext() : context_(SSL_CTX_new(TLS_method()), SSL_CTX_free) {
  if (!context_) throw std::bad_alloc();
  std::signal(SIGPIPE, SIG_IGN);  // OpenSSL writes to sockets with plain write()
  SSL_CTX_set_min_proto_version(native(), TLS1_2_VERSION);
  SSL_CTX_set_mode(native(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS);
  // HTTP and the peer protocol frame their messages, so they notice a cut without TLS's help.
  SSL_CTX_set_options(native(), SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_read_ahead(native(), 1);
  // urllib3 takes unread bytes on an idle connection for a close, and session tickets would be such bytes.
  SSL_CTX_set_num_tickets(native(), 0);
  SSL_CTX_set_session_cache_mode(native(), SSL_SESS_CACHE_OFF);
}

Result<TlsContext> TlsContext::client(const Trust& trust) {
  TlsContext tls;
  SSL_CTX_set_verify(tls.native(), trust.verify ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, nullptr);
  if (trust.ca) {
    const auto authorities = read_certificates(*trust.ca);
    if (!authorities) return authorities.error();
    auto* store = SSL_CTX_get_cert_store(tls.native());
    for (const auto& authority : *authorities) X509_STORE_add_cert(store, authority.get());
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);  // a cluster's CA may be an intermediate
  } else if (trust.verify) {
    trust_system_authorities(tls.native());
  }
  if (trust.identity) {
    if (const auto presented = present(tls.native(), *trust.identity); !presented) return presented.error();
  }
  return tls;
}

Result<TlsContext> TlsContext::server(const Identity& identity) {
  TlsContext tls;
  if (const auto presented = present(tls.native(), identity); !presented) return presented.error();
  return tls;
}

Result<TlsContext> TlsContext::pinned(const Identity& identity) {
  auto tls = server(identity);
  if (!tls) return tls;
  SSL_CTX_set_min_proto_version(tls->native(), TLS1_3_VERSION);
  SSL_CTX_set_verify(tls->native(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  // Only the chain goes unchecked. The handshake still proves that the other side holds the key.
  SSL_CTX_set_cert_verify_callback(tls->native(), [](X509_STORE_CTX*, void*) { return 1; }, nullptr);
  return tls;
}

Result<> check_certificates(std::string_view pem) {
  if (const auto certificates = read_certificates(pem); !certificates) return certificates.error();
  return {};
}

}  // namespace hush::net
