#pragma once

#include <string>

#include "net/http.hpp"

namespace hush::kube {

// No request asks for compression, but a proxy in front of the API server may compress all the same. Returns
// `body` without it. Throws Failure for any encoding but gzip, and with status 413 past `limit`.
std::string uncompressed(const net::Headers& headers, std::string body, std::size_t limit);

// Throws Failure if a reply with these headers is compressed.
void require_uncompressed(const net::Headers& headers);

}  // namespace hush::kube
