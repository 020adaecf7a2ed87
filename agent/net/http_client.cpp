#include "net/http_client.hpp"

#include "base/version.hpp"
#include "net/connect.hpp"

namespace hush::net {
namespace {

// Servers close idle connections (the API server after 90 s), and a request that meets that close is lost.
constexpr Duration kLongestIdle = 30s;

Task<Stream> follow(Route route) {
  auto stream = co_await connect(route.server, route.connect_timeout);
  stream.keep_alive({});
  if (route.server_name.empty()) route.server_name = route.server.host;
  if (route.tls) co_await stream.handshake_as_client(*route.tls, route.server_name);
  co_return stream;
}

}  // namespace

Dial dial_by(Route route) {
  return [route = std::move(route)] { return follow(route); };
}

Task<Reply> HttpClient::open(Request request, Duration timeout) {
  request.headers.emplace(request.headers.begin(), "Host", host_);
  request.headers.emplace_back("User-Agent", "patroni-hush/" + std::string(hush::version()));
  const auto wire = to_wire(request);

  auto stream = std::exchange(idle_, std::nullopt);
  if (!stream || stream->hung_up()) {
    stream.reset();
    stream = co_await dial_();
  }
  stream->expire_after(timeout);
  co_await stream->write(wire);

  Reply reply{*stream, MessageReader(*stream, MessageReader::Kind::responses)};
  if (!co_await reply.reader.wait_for_message()) throw Failure("closed without an answer");
  do {
    reply.head = co_await reply.reader.read_head(request.method == "HEAD");
  } while (reply.head.status / 100 == 1 && reply.head.status != 101);
  co_return reply;
}

Task<Response> HttpClient::fetch(Request request, Duration timeout, std::size_t body_limit) {
  auto reply = co_await open(std::move(request), timeout);
  Response response{reply.head.status, std::move(reply.head.headers)};
  response.body = co_await reply.reader.read_body(body_limit);
  release(reply);
  co_return response;
}

void HttpClient::release(Reply& finished) {
  if (!finished.head.keep_alive) return;
  finished.stream.expire_after(kLongestIdle);
  idle_ = finished.stream;
}

}  // namespace hush::net
