// The half of a Connection that talks to the API server.

#include <utility>

#include "base/log.hpp"
#include "sidecar/gate/connection.hpp"

namespace hush::gate {
namespace {

constexpr std::size_t kLargestPod = std::size_t{4} << 20;
// By default, Patroni gives a connection up when a patch has had no answer for this long.
constexpr Duration kLongestKeepAlive = 5s;

machines::WriteOutcome outcome_of(unsigned status, std::string_view body) {
  // A 5xx, such as a timeout, may still have been applied.
  if (status / 100 != 2) return {.refused = status / 100 == 4};
  auto pod = model::parse_pod(body);
  return {pod ? std::optional(*std::move(pod)) : std::nullopt};
}

}  // namespace

void Connection::adopt(const Upstream::Dialled& dialled) {
  drop_server();
  server_.reset(new Server{
      dialled, net::MessageReader(dialled.stream, net::MessageReader::Kind::passed_responses, kLargestHead)});
  net::spawn(executor_, read_replies(shared_from_this(), server_));
}

Task<> Connection::connect(net::Race& race) {
  try {
    const auto dialled = co_await context_.upstream.finish(race);
    adopt(dialled);
  } catch (const Failure& failure) {
    ++context_.counters.upstream_unreachable;
    if (!exchange_) context_.dropped_otherwise.note(fmt::format("a new connection: {}", failure.what()));
    throw;
  }
}

void Connection::report_drop(std::string_view cause) {
  const auto where = server_ ? " to " + to_string(server_->connection.address) : "";
  if (exchange_->for_lock) ++context_.counters.lock_requests_dropped;
  (exchange_->for_lock ? context_.dropped_for_lock : context_.dropped_otherwise)
      .note(fmt::format("{} {}{}: {}", exchange_->method, exchange_->path, where, cause));
}

Task<> Connection::pass(const net::Head& request, bool merge_reply, std::string rewritten) {
  exchange_ = Exchange{request.method, std::string(net::path_of(request.target)),
                       caller_.patroni && writes_lock_object(request), merge_reply};
  // Otherwise the request queues behind the keep-alive, as it would have behind the patch.
  if (server_ && server_->warming && Clock::now() - server_used_ > kLongestKeepAlive) drop_server();
  if (!server_) {
    auto race = context_.upstream.start(client_);
    co_await connect(race);
  }
  // A caller that gave up while it waited has moved on, and its request must not arrive late.
  if (client_.hung_up() || !server_ || !exchange_) throw Failure("closed before the request was passed");
  exchange_->sent = server_used_ = Clock::now();

  auto upstream = server_->connection.stream;
  for (;;) {
    const auto piece = requests_.take();
    co_await upstream.write(rewritten.empty() ? piece.wire : rewritten);
    if (requests_.done()) co_return;
    co_await requests_.read_more();
  }
}

// Without the agent, the patch that has just been absorbed would have kept this connection open. A replica
// needs it to take the lock while the API server accepts no new ones. Go's HTTP server answers `OPTIONS *`
// itself, so it takes no token and no share of the API server's concurrency.
Task<> Connection::keep_warm(std::shared_ptr<Connection> self) {
  try {
    self->server_used_ = Clock::now();
    if (!self->server_) {
      auto race = self->context_.upstream.start();
      const auto dialled = co_await self->context_.upstream.finish(race);
      if (self->server_ || self->exchange_ || self->closed_) co_return;
      self->adopt(dialled);
    }
    const auto server = self->server_;
    if (!server || self->exchange_ || std::exchange(server->warming, true)) co_return;
    const auto wire =
        net::to_wire(net::Request{"OPTIONS", "*", {{"Host", to_string(server->connection.address)}}});
    co_await server->connection.stream.write(wire);
  } catch (const Failure& failure) {
    log::debug("cannot keep a connection to the API server open: {}", failure.what());
  }
}

Task<> Connection::read_replies(std::shared_ptr<Connection> self, std::shared_ptr<Server> server) {
  std::string cause = "the API server closed the connection";
  try {
    for (;;) {
      const bool replied = co_await server->replies.wait_for_message();
      if (!replied || self->server_ != server) break;
      if (server->warming) {
        co_await server->replies.read_head();
        co_await server->replies.read_body(kLargestHead);
        server->warming = false;
        continue;
      }
      if (!self->exchange_) break;
      if (!co_await self->forward_reply(*server)) self->close();
    }
  } catch (const Failure& failure) {
    cause = failure.what();
    log::debug("a connection to the API server ended: {}", cause);
  }
  if (self->server_ != server) co_return;
  if (!self->exchange_) {
    // The API server closes idle connections. The client's may be carrying a local watch.
    self->drop_server();
    co_return;
  }
  if (!self->client_.hung_up()) {
    ++self->context_.counters.upstream_broken;
    self->context_.upstream.suspect(server->connection.address);
    self->report_drop(cause);
  }
  self->close();
}

// Returns whether the connections can take another request.
Task<bool> Connection::forward_reply(Server& server) {
  auto& reader = server.replies;
  const auto still_wanted = [&] {
    if (server_.get() != &server) throw Failure("the reply is no longer wanted");
  };
  const bool bodiless = exchange_->method == "HEAD";
  const auto head = co_await reader.read_head(bodiless);
  still_wanted();
  const bool interim = head.status / 100 == 1 && head.status != 101;
  if (!interim) {
    exchange_->answered = true;
    if (caller_.unproved_token || head.status == 401) context_.tokens.answered(authorization_, head.status);
    context_.counters.upstream_seconds.Observe(
        std::chrono::duration<double>(Clock::now() - exchange_->sent.value_or(Clock::now())).count());
  }

  for (std::string body;;) {
    auto piece = reader.take();
    if (exchange_->merge_reply && body.size() < kLargestPod) body += piece.body;
    // The mirror learns of a write before its caller does, who may act on it at once.
    if (write_ != 0 && reader.done() && !interim) end_write(outcome_of(head.status, body));
    server.writing_to_client = true;
    co_await client_.write(piece.wire);
    server.writing_to_client = false;
    still_wanted();
    if (reader.done()) break;
    co_await reader.read_more();
    still_wanted();
  }
  if (interim) co_return true;

  upgraded_ = head.status == 101;
  finish_exchange();
  if (upgraded_) {
    const auto early = reader.take_surplus();
    co_await client_.write(early);
    co_await net::pump(server.connection.stream, client_);
  }
  co_return head.keep_alive && !upgraded_;
}

// Ends the watch as the API server would, between two events, so that Patroni logs no error.
Task<> Connection::end_passed_watch(std::shared_ptr<Connection> self, machines::Id watch) {
  co_await self->context_.dispatcher.events(watch);
  const auto between_events = [&] {
    return self->server_ && !self->server_->writing_to_client && self->server_->replies.between_chunks();
  };
  for (const auto deadline = Clock::now() + 1s;
       self->watch_ == watch && !between_events() && Clock::now() < deadline;)
    co_await net::sleep(10ms);
  if (self->watch_ != watch) co_return;
  try {
    if (!between_events()) throw Failure("the watch is in the middle of an event");
    self->drop_server();
    co_await self->client_.write(net::kLastChunk);
    self->finish_exchange();
  } catch (const Failure&) {
    self->close();
  }
}

}  // namespace hush::gate
