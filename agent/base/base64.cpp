#include "base/base64.hpp"

#include <algorithm>

#include <openssl/evp.h>

namespace hush {

std::string encode_base64(std::string_view data) {
  std::string text((data.size() + 2) / 3 * 4 + 1, '\0');
  const int size =
      EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                      reinterpret_cast<const unsigned char*>(data.data()), static_cast<int>(data.size()));
  text.resize(static_cast<std::size_t>(size));
  return text;
}

Result<std::string> decode_base64(std::string_view text) {
  std::string compact(text);
  std::erase_if(compact, [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; });
  const auto padding = compact.size() - std::min(compact.size(), compact.find('='));
  std::string data(compact.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(data.data()),
                                   reinterpret_cast<const unsigned char*>(compact.data()),
                                   static_cast<int>(compact.size()));
  if (size < 0 || padding > 2) return Error{"it is not base64"};
  data.resize(static_cast<std::size_t>(size) - padding);
  return data;
}

}  // namespace hush
