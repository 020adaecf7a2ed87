#include "net/certificates.hpp"

#include <array>
#include <iterator>
#include <utility>

#include <boost/algorithm/hex.hpp>
#include <openssl/sha.h>

#include "net/address.hpp"
#include "net/openssl.hpp"

namespace hush::net {
namespace {

using Extensions = std::vector<std::pair<int, std::string>>;

struct Signed {
  openssl::Key key;
  openssl::Certificate certificate;
};

const unsigned char* bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

bool set_random_serial(X509* certificate) {
  const std::unique_ptr<BIGNUM, openssl::Deleter<BN_free>> serial(BN_new());
  return serial && BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
         BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)) != nullptr;
}

// Self-signed without an issuer. Strict X.509 checking wants both key identifiers.
Result<Signed> sign(const std::string& common_name, Extensions extensions, const Signed* issuer) {
  Signed made{openssl::Key(EVP_EC_gen("P-256")), openssl::Certificate(X509_new())};
  if (issuer == nullptr) issuer = &made;
  auto* certificate = made.certificate.get();
  bool good = made.key && certificate != nullptr && X509_set_version(certificate, X509_VERSION_3) == 1 &&
              set_random_serial(certificate) &&
              ASN1_TIME_set_string_X509(X509_getm_notBefore(certificate), "19700101000000Z") == 1 &&
              ASN1_TIME_set_string_X509(X509_getm_notAfter(certificate), "99991231235959Z") == 1 &&
              X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_UTF8,
                                         bytes(common_name), -1, -1, 0) == 1 &&
              X509_set_issuer_name(certificate, X509_get_subject_name(issuer->certificate.get())) == 1 &&
              X509_set_pubkey(certificate, made.key.get()) == 1;

  extensions.emplace_back(NID_subject_key_identifier, "hash");
  extensions.emplace_back(NID_authority_key_identifier, "keyid:always");
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer->certificate.get(), certificate, nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    const std::unique_ptr<X509_EXTENSION, openssl::Deleter<X509_EXTENSION_free>> extension(
        good ? X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()) : nullptr);
    good = extension && X509_add_ext(certificate, extension.get(), -1) == 1;
  }
  if (!good || X509_sign(certificate, issuer->key.get(), EVP_sha256()) == 0) {
    return Error{"cannot make a certificate: " + openssl::take_error()};
  }
  return made;
}

template <class Write>
std::string to_pem(Write write) {
  const openssl::Bio output(BIO_new(BIO_s_mem()));
  write(output.get());
  char* data = nullptr;
  const auto size = BIO_get_mem_data(output.get(), &data);
  return {data, static_cast<std::size_t>(size)};
}

Identity to_identity(const Signed& made) {
  return {to_pem([&](BIO* out) { PEM_write_bio_X509(out, made.certificate.get()); }), to_pem([&](BIO* out) {
            PEM_write_bio_PrivateKey(out, made.key.get(), nullptr, nullptr, 0, nullptr, nullptr);
          })};
}

openssl::Certificate first_certificate(std::string_view pem) {
  return openssl::Certificate(PEM_read_bio_X509(openssl::reading(pem).get(), nullptr, nullptr, nullptr));
}

}  // namespace

Result<Issued> issue_server_identity(const std::string& common_name, const std::vector<std::string>& hosts) {
  std::string names;
  std::string constraints = "critical";
  for (const auto& host : hosts) {
    const auto name = (is_ip(host) ? "IP:" : "DNS:") + host;
    names.append(names.empty() ? "" : ",").append(name);
    constraints.append(",permitted;").append(name);
    if (!is_ip(host)) continue;
    const bool v6 = host.find(':') != std::string::npos;
    constraints += v6 ? "/ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff" : "/255.255.255.255";
  }

  const auto ca = sign(common_name + " CA",
                       {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                        {NID_key_usage, "critical,keyCertSign"},
                        {NID_name_constraints, constraints}},
                       nullptr);
  if (!ca) return ca.error();
  const auto server = sign(common_name,
                           {{NID_basic_constraints, "critical,CA:FALSE"},
                            {NID_key_usage, "critical,digitalSignature"},
                            {NID_ext_key_usage, "serverAuth"},
                            {NID_subject_alt_name, names}},
                           &*ca);
  if (!server) return server.error();
  return Issued{to_identity(*ca).certificate, to_identity(*server)};
}

Result<Identity> make_self_signed_identity(const std::string& common_name) {
  const auto made = sign(common_name, {{NID_basic_constraints, "critical,CA:FALSE"}}, nullptr);
  if (!made) return made.error();
  return to_identity(*made);
}

Result<> check_identity(const Identity& identity) {
  const auto tls = TlsContext::server(identity);
  if (!tls) return tls.error();
  // That has compared only the public halves.
  const std::unique_ptr<EVP_PKEY_CTX, openssl::Deleter<EVP_PKEY_CTX_free>> key(
      EVP_PKEY_CTX_new(SSL_CTX_get0_privatekey(tls->native()), nullptr));
  if (!key || EVP_PKEY_pairwise_check(key.get()) != 1) return Error{"bad key: " + openssl::take_error()};
  return {};
}

Result<> check_issued(const Issued& issued, const std::string& host) {
  if (auto checked = check_identity(issued.server); !checked) return checked;
  if (auto checked = check_certificates(issued.ca); !checked) return checked;
  const auto ca = first_certificate(issued.ca);
  const auto server = first_certificate(issued.server.certificate);
  const bool good = ca && server && X509_self_signed(ca.get(), 1) == 1 &&
                    X509_verify(server.get(), X509_get0_pubkey(ca.get())) == 1 &&
                    X509_check_host(server.get(), host.data(), host.size(), 0, nullptr) == 1;
  ERR_clear_error();
  if (!good) return Error{"its CA does not vouch for its certificate"};
  return {};
}

std::string fingerprint(const X509* certificate) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  std::string hex;
  if (certificate != nullptr && X509_digest(certificate, EVP_sha256(), digest.data(), nullptr) == 1) {
    boost::algorithm::hex_lower(digest, std::back_inserter(hex));
  }
  return hex;
}

std::string fingerprint(const Identity& identity) {
  return fingerprint(first_certificate(identity.certificate).get());
}

}  // namespace hush::net
