#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace hush::net {

using Headers = std::vector<std::pair<std::string, std::string>>;

// The first value under `name`, in any case. Empty if there is none.
std::string_view header(const Headers& headers, std::string_view name);

struct Request {
  std::string method = "GET";
  std::string target;  // the path and query, percent-encoded
  Headers headers;
  std::string body;
};

struct Response {
  unsigned status = 200;
  Headers headers;
  std::string body;

  bool ok() const { return status / 100 == 2; }
};

Response respond(unsigned status, std::string content_type, std::string body);
Response respond_text(unsigned status, std::string body);

// A decoded request target.
struct Target {
  std::vector<std::string> segments;
  std::multimap<std::string, std::string> query;
};
std::optional<Target> parse_target(std::string_view target);

// The target without its query.
std::string_view path_of(std::string_view target);

// HTTP/1.1, with a Content-Length. These throw Failure if a header or the target could break out of its line.
std::string to_wire(const Request& request);
std::string to_wire(const Response& response);

// A reply of unknown length: its head, then any number of chunks, then kLastChunk.
std::string chunked_head(std::string_view content_type);
std::string to_chunk(std::string_view data);
inline constexpr std::string_view kLastChunk = "0\r\n\r\n";

}  // namespace hush::net
