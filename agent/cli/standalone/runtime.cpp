// Linked into the static program only. That program runs on systems whose libraries are not the ones it was
// built with, so it must not load their plugins.
#include <nss.h>
#include <openssl/crypto.h>

namespace {

[[gnu::constructor]] void load_no_plugins() {
  // These two sources are part of glibc itself. nsswitch.conf may name others, such as sss, resolve or mdns.
  __nss_configure_lookup("hosts", "files dns");
  __nss_configure_lookup("services", "files");
  __nss_configure_lookup("passwd", "files");
  // openssl.cnf may name providers and engines.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
}

}  // namespace
