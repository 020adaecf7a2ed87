#include "net/expiry.hpp"

#include <algorithm>
#include <ctime>

#include "net/openssl.hpp"
#include "net/tls.hpp"

namespace hush::net {

Result<std::int64_t> last_expiry(std::string_view pem) {
  if (const auto checked = check_certificates(pem); !checked) return checked.error();
  const auto input = openssl::reading(pem);
  std::int64_t last = 0;
  while (const openssl::Certificate certificate{PEM_read_bio_X509(input.get(), nullptr, nullptr, nullptr)}) {
    std::tm parts{};
    if (ASN1_TIME_to_tm(X509_get0_notAfter(certificate.get()), &parts) == 1) {
      last = std::max<std::int64_t>(last, timegm(&parts));
    }
  }
  ERR_clear_error();
  return last;
}

}  // namespace hush::net
