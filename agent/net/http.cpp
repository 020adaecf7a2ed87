#include "net/http.hpp"

#include <algorithm>

#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/http/fields.hpp>
#include <boost/beast/http/message.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/url_view.hpp>
#include <fmt/core.h>

#include "net/task.hpp"

namespace hush::net {

namespace beast = boost::beast;
namespace http = beast::http;

namespace {

constexpr unsigned kHttp11 = 11;

bool has_control_character(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7F; });
}

template <bool IsRequest>
void add_headers(http::header<IsRequest>& head, const Headers& headers) {
  constexpr std::size_t kLongest = 65000;  // Beast holds lengths in 16 bits
  for (const auto& [name, value] : headers) {
    if (has_control_character(value) || value.size() > kLongest) {
      throw Failure("the value for the " + name + " header has a control character or is too long");
    }
    head.insert(name, value);
  }
}

std::string response_head(unsigned status, const Headers& headers, http::field framing,
                          const std::string& value) {
  http::response_header<> head;
  add_headers(head, headers);
  head.set(framing, value);
  return beast::buffers_to_string(http::fields::writer(head, kHttp11, status).get());
}

}  // namespace

std::string_view header(const Headers& headers, std::string_view name) {
  const auto found =
      std::ranges::find_if(headers, [&](const auto& field) { return beast::iequals(field.first, name); });
  return found == headers.end() ? std::string_view() : found->second;
}

Response respond(unsigned status, std::string content_type, std::string body) {
  return {status, {{"Content-Type", std::move(content_type)}}, std::move(body)};
}

Response respond_text(unsigned status, std::string body) {
  return respond(status, "text/plain; charset=utf-8", std::move(body));
}

std::optional<Target> parse_target(std::string_view target) {
  const auto url = boost::urls::parse_origin_form(target);
  if (!url) return std::nullopt;
  Target parsed;
  for (auto segment : url->segments()) parsed.segments.push_back(std::move(segment));
  for (auto parameter : url->params())
    parsed.query.emplace(std::move(parameter.key), std::move(parameter.value));
  return parsed;
}

std::string_view path_of(std::string_view target) {
  return target.substr(0, target.find('?'));
}

std::string to_wire(const Request& request) {
  if (has_control_character(request.target) || request.target.find_first_of(" \t") != std::string::npos) {
    throw Failure("the request's path is not percent-encoded");
  }
  http::request_header<> head;
  head.method_string(request.method);
  head.target(request.target);
  add_headers(head, request.headers);
  if (!request.body.empty()) head.set(http::field::content_length, std::to_string(request.body.size()));
  return beast::buffers_to_string(http::fields::writer(head, kHttp11, head.method()).get()) + request.body;
}

std::string to_wire(const Response& response) {
  return response_head(response.status, response.headers, http::field::content_length,
                       std::to_string(response.body.size())) +
         response.body;
}

std::string chunked_head(std::string_view content_type) {
  return response_head(200, {{"Content-Type", std::string(content_type)}}, http::field::transfer_encoding,
                       "chunked");
}

std::string to_chunk(std::string_view data) {
  return fmt::format("{:x}\r\n{}\r\n", data.size(), data);
}

}  // namespace hush::net
