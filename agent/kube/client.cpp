#include "kube/client.hpp"

#include "base/json.hpp"
#include "base/text.hpp"
#include "kube/compression.hpp"

namespace hush::kube {
namespace {

constexpr std::size_t kLargestReply = std::size_t{256} << 20;
constexpr std::size_t kLargestRefusal = std::size_t{1} << 20;

std::string describe(unsigned status, std::string_view body) {
  const boost::json::value reply = parse_json(body);
  const JsonView given = JsonView(reply)["message"];
  const std::string_view message = given.exists() ? given.text() : trim(body).substr(0, 200);
  return "the API server answered " + std::to_string(status) + (message.empty() ? "" : ": ") +
         printable(message);
}

}  // namespace

Failure refusal(unsigned status, std::string_view body) {
  return Failure(describe(status, body), Failure::Kind::refused, status);
}

std::string path(std::string_view group_version, std::string_view name_space, std::string_view resource,
                 std::string_view name) {
  std::string result = group_version.find('/') == std::string_view::npos ? "/api" : "/apis";
  const auto add = [&](std::string_view segment) { result.append("/").append(net::percent_encode(segment)); };
  for (const auto part : split(group_version, '/')) add(part);
  if (!name_space.empty()) {
    add("namespaces");
    add(name_space);
  }
  add(resource);
  if (!name.empty()) add(name);
  return result;
}

Client::Client(net::HttpClient http, Credentials credentials, std::string prefix, Duration timeout)
    : http_(std::move(http)),
      credentials_(std::move(credentials)),
      prefix_(std::move(prefix)),
      timeout_(timeout) {}

net::Request Client::prepare(net::Request request) const {
  request.target.insert(0, prefix_);
  if (auto authorization = credentials_(); !authorization.empty()) {
    request.headers.emplace_back("Authorization", std::move(authorization));
  }
  if (net::header(request.headers, "Accept").empty()) request.headers.emplace_back("Accept", kJson);
  request.headers.emplace_back("Accept-Encoding", "identity");
  request.headers.insert(request.headers.end(), extras_.headers.begin(), extras_.headers.end());
  return request;
}

Task<std::string> Client::get(std::string target) {
  return call({.target = std::move(target)});
}

Task<std::string> Client::send(std::string method, std::string target, std::string_view content_type,
                               std::string body) {
  return call(
      {std::move(method), std::move(target), {{"Content-Type", std::string(content_type)}}, std::move(body)});
}

Task<> Client::pause_or_throw(const net::Request& request, const net::Response& refused, int attempts) const {
  std::optional<Duration> pause;
  if (extras_.retry) pause = extras_.retry(request, refused.status, refused.headers, attempts);
  if (!pause) throw refusal(refused.status, refused.body);
  co_await net::sleep(*pause);
}

Task<std::string> Client::call(net::Request request) {
  for (int attempts = 1;; ++attempts) {
    auto response = co_await http_.fetch(prepare(request), timeout_, kLargestReply);
    if (response.ok()) co_return uncompressed(response.headers, std::move(response.body), kLargestReply);
    co_await pause_or_throw(request, response, attempts);
  }
}

Task<net::Reply> Client::open(net::Request request) {
  for (int attempts = 1;; ++attempts) {
    auto reply = co_await http_.open(prepare(request), timeout_);
    if (reply.head.status / 100 == 2 || reply.head.status == 101) co_return reply;
    net::Response response{reply.head.status, std::move(reply.head.headers)};
    response.body = co_await reply.reader.read_body(kLargestRefusal);
    if (reply.head.status != 101) release(reply);
    co_await pause_or_throw(request, response, attempts);
  }
}

}  // namespace hush::kube
