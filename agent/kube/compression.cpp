#include "kube/compression.hpp"

#include <array>
#include <memory>

#include <zlib.h>

#include "base/text.hpp"
#include "net/message_reader.hpp"

namespace hush::kube {

void require_uncompressed(const net::Headers& headers) {
  const auto encoding = net::header(headers, "Content-Encoding");
  if (encoding.empty() || encoding == "identity") return;
  throw net::bad_message(415, "something on the way to the API server has compressed its reply with " +
                                  in_quotes(encoding) + ", which was not asked for");
}

std::string uncompressed(const net::Headers& headers, std::string body, std::size_t limit) {
  if (net::header(headers, "Content-Encoding") != "gzip") {
    require_uncompressed(headers);
    return body;
  }
  constexpr int kGzipOnly = 16 + MAX_WBITS;
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(body.data()),
                  .avail_in = static_cast<uInt>(body.size())};
  if (inflateInit2(&stream, kGzipOnly) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> end(&stream, inflateEnd);

  std::string text;
  std::array<char, 16 << 10> block{};
  for (int outcome = Z_OK; outcome != Z_STREAM_END;) {
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    outcome = inflate(&stream, Z_NO_FLUSH);
    if (outcome != Z_OK && outcome != Z_STREAM_END)
      throw net::bad_message(400, "the API server's reply is not valid gzip");
    text.append(block.data(), block.size() - stream.avail_out);
    if (text.size() > limit)
      throw net::bad_message(413, "the body is over " + std::to_string(limit) + " bytes");
  }
  return text;
}

}  // namespace hush::kube
