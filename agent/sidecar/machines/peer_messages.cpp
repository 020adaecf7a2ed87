#include "sidecar/machines/peer_messages.hpp"

#include <openssl/sha.h>

namespace hush::machines {

std::string hash_of(std::string_view annotation) {
  std::string hash(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(annotation.data()), annotation.size(),
         reinterpret_cast<unsigned char*>(hash.data()));
  return hash;
}

std::string_view name(Verdict verdict) {
  switch (verdict) {
    case Verdict::confirmed:
      return "confirmed";
    case Verdict::unknown_version:
      return "unknown_version";
    case Verdict::mismatch:
      return "mismatch";
    case Verdict::not_showing:
      return "not_showing";
  }
  return "other";
}

}  // namespace hush::machines
