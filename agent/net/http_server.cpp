#include "net/http_server.hpp"

#include "net/message_reader.hpp"

namespace hush::net {
namespace {

struct Server {
  ServerOptions options;
  std::function<Response(const Request&)> respond;
  mutable std::size_t large_bodies = 0;  // the sum of the present Reservations
};

// A request's share of the memory for large bodies.
class Reservation {
 public:
  Reservation(const Server& server, std::size_t body_size)
      : total_(server.large_bodies), size_(body_size > kSmallBody ? body_size : 0) {
    if (total_ + size_ > server.options.large_bodies_limit)
      throw bad_message(503, "too many large requests are under way");
    total_ += size_;
  }
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation() { total_ -= size_; }

 private:
  static constexpr std::size_t kSmallBody = 128 << 10;

  std::size_t& total_;
  std::size_t size_;
};

// Closing with unread input sends a reset, which can overtake the refusal.
Task<> discard_input(Stream& stream) {
  stream.expire_after(1s);
  for (std::string unwanted;; unwanted.clear()) {
    if (!co_await stream.read_into(unwanted)) co_return;
  }
}

// Returns whether the connection can take another request.
Task<bool> answer_one(const Server& server, Stream& stream, MessageReader& reader) {
  std::optional<Reservation> reservation;
  Request request;
  Response response;
  bool keep_alive = false;
  bool refused = false;
  try {
    auto head = co_await reader.read_head();
    const auto limit = server.options.body_limit;
    if (head.content_length > limit)
      throw bad_message(413, "the body is over " + std::to_string(limit) + " bytes");
    if (!reader.done()) reservation.emplace(server, head.content_length.value_or(limit));
    if (!reader.done() && header(head.headers, "Expect") == "100-continue") {
      co_await stream.write("HTTP/1.1 100 Continue\r\n\r\n");
    }
    request = Request{std::move(head.method), std::move(head.target), std::move(head.headers)};
    request.body = co_await reader.read_body(limit);
    response = server.respond(request);
    keep_alive = head.keep_alive;
  } catch (const Failure& bad) {
    if (bad.kind != Failure::Kind::bad_message) throw;
    response = respond_text(bad.status, std::string(bad.what()) + "\n");
    refused = true;
  }

  if (!keep_alive) response.headers.emplace_back("Connection", "close");
  auto wire = to_wire(response);
  if (request.method == "HEAD") wire.resize(wire.size() - response.body.size());
  co_await stream.write(wire);
  if (refused) co_await discard_input(stream);
  co_return keep_alive;
}

Task<> converse(std::shared_ptr<const Server> server, Stream stream) {
  const auto& options = server->options;
  stream.expire_after(options.request_timeout);
  if (options.tls) {
    const auto tls = options.tls();
    co_await stream.handshake_as_server(tls);
  }
  MessageReader reader(stream, MessageReader::Kind::requests, options.head_limit);
  for (;;) {
    if (!co_await reader.wait_for_message()) co_return;
    stream.expire_after(options.request_timeout);
    if (!co_await answer_one(*server, stream, reader)) co_return;
    stream.expire_after(options.idle_timeout);
    co_await yield();  // pipelined requests are read without ever waiting
  }
}

}  // namespace

Listener::Handler serve_http(ServerOptions options, std::function<Response(const Request&)> respond) {
  return [server = std::make_shared<const Server>(Server{std::move(options), std::move(respond)})](
             Stream stream) { return converse(server, std::move(stream)); };
}

Listener::Handler serve_health(Health health) {
  return serve_http({}, [health = std::move(health)](const Request& request) {
    if (request.method != "GET" && request.method != "HEAD") {
      auto refusal = respond_text(405, "only GET and HEAD are served\n");
      refusal.headers.emplace_back("Allow", "GET, HEAD");
      return refusal;
    }
    const auto path = path_of(request.target);
    if (path == "/metrics") return respond(200, "text/plain; version=0.0.4; charset=utf-8", health.metrics());
    if (path != "/healthz" && path != "/readyz")
      return respond_text(404, "try /metrics, /healthz or /readyz\n");
    const std::string obstacle(path == "/readyz" ? health.why_not_ready() : "");
    return obstacle.empty() ? respond_text(200, "ok\n") : respond_text(503, obstacle + '\n');
  });
}

}  // namespace hush::net
