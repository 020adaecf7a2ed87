#include "sidecar/gate/connection.hpp"

namespace hush::gate {
namespace {

using Watcher = mirror::Feed::Watcher;

constexpr std::uint32_t kLargestHead = 1 << 20;  // the API server's own limit
constexpr std::size_t kLargestCandidate = 128 << 10;
constexpr std::size_t kLargestPod = std::size_t{4} << 20;
constexpr Duration kHandshakeTimeout = 30s;

// Patroni reads this as missing RBAC, and turns bypass_api_service off.
constexpr std::string_view kNoBypass =
    R"({"kind":"Status","apiVersion":"v1","metadata":{},"status":"Failure","reason":"Forbidden","code":403,)"
    R"("message":"patroni-hush bypasses the API service on Patroni's behalf"})";

}  // namespace

Connection::Connection(Executor executor, const Context& context, net::Stream client,
                       std::function<void()> on_patroni)
    : executor_(std::move(executor)),
      context_(context),
      client_(std::move(client)),
      requests_(client_, net::MessageReader::Kind::requests, kLargestHead),
      on_patroni_(std::move(on_patroni)) {}

Task<> Connection::run() {
  try {
    // Patroni waits half as long for a handshake as for a reply. Were ours to succeed where the API
    // server's cannot, a primary that is cut off would demote later than without the gate.
    if (context_.upstream.in_doubt()) co_await connect();
    client_.expire_after(kHandshakeTimeout);
    co_await client_.handshake_as_server(context_.tls);
    client_.never_expire();
    co_await read_requests();
  } catch (const Failure& failure) {
    log::debug("a connection to the gate ended: {}", failure.what());
  }
  if (watcher_ && watcher_->local && !watcher_->ended) context_.feed.closed_by_client();
  if (leg_ && exchange_ && !exchange_->answered) context_.upstream.suspect(leg_->connection.address);
  close();
}

Task<> Connection::read_requests() {
  const std::function<bool()> idle = [this] { return !exchange_ && !watcher_; };
  for (;;) {
    const bool asked = co_await requests_.wait_for_message();
    if (!asked) co_return;
    co_await idle_.wait_until(idle);
    if (closed_) co_return;
    if (upgraded_) break;

    const auto request = co_await requests_.read_head();
    caller_.patroni = from_patroni(request);
    caller_.own_token = context_.token.is_own(net::header(request.headers, "Authorization"));
    if (caller_.patroni && caller_.own_token) {
      on_patroni_();
      if (request.method == "PATCH") context_.feed.note_cycle();
    }
    auto chosen = route(request, caller_, context_.name_space, context_.pod_name);
    if (request.method == "GET" && !requests_.done()) chosen = Pass{};
    auto handling = std::visit([&](const auto& way) { return handle(request, way); }, chosen);
    co_await std::move(handling);
  }

  auto upstream = leg_->connection.stream;
  const auto early = requests_.take_surplus();
  co_await upstream.write(early);
  co_await net::pump(client_, upstream);
}

Task<> Connection::handle(const net::Head& request, Pass /*route*/) {
  return pass(request);
}

Task<> Connection::handle(const net::Head& /*request*/, FindApiServers /*route*/) {
  context_.on_bypass_wanted();
  return answer(403, std::string(kNoBypass));
}

Task<> Connection::handle(const net::Head& request, const ListPods& route) {
  auto list = co_await context_.feed.list(route.selector);
  listed_edition_ = list ? std::optional(list->edition) : std::nullopt;
  auto reply = list ? answer(200, std::move(list->json)) : pass(request);
  co_await std::move(reply);
}

Task<> Connection::handle(const net::Head& request, const WatchPods& route) {
  watcher_ = context_.feed.watch(route.selector, route.version, std::exchange(listed_edition_, std::nullopt));
  if (watcher_ && watcher_->local) {
    net::spawn(executor_, send_events(shared_from_this(), watcher_));
    co_return;
  }
  co_await pass(request);
  if (watcher_) net::spawn(executor_, end_passed_watch(shared_from_this(), watcher_));
}

Task<> Connection::handle(const net::Head& request, WriteOwnPod route) {
  if (route.plain_merge) co_await requests_.read_up_to(kLargestCandidate);
  rules::PodWrite write{route.plain_merge && requests_.done(), caller_.own_token};
  if (requests_.done())
    write.patch = rules::parse_patch(requests_.body(), context_.name_space, context_.pod_name);

  if (auto pod = co_await context_.absorber.consider(write)) {
    co_await answer(200, std::move(*pod));
    if (!request.keep_alive) close();
    co_return;
  }
  auto passed = std::make_unique<Absorber::Passed>(context_.absorber, write.patch.status.has_value());
  co_await pass(request, std::move(passed), !route.has_query);
}

Task<> Connection::answer(unsigned status, std::string json) {
  requests_.take();
  const auto wire = net::to_wire(net::respond(status, std::string(kube::kJson), std::move(json)));
  co_await client_.write(wire);
}

Task<> Connection::connect() {
  try {
    const auto connection = co_await context_.upstream.connect();
    leg_.reset(new Leg{
        connection,
        net::MessageReader(connection.stream, net::MessageReader::Kind::passed_responses, kLargestHead)});
  } catch (const Failure&) {
    ++context_.counters.upstream_unreachable;
    throw;
  }
  net::spawn(executor_, read_replies(shared_from_this(), leg_));
}

Task<> Connection::pass(const net::Head& request, std::unique_ptr<Absorber::Passed> write, bool merge_reply) {
  if (!leg_) co_await connect();
  // A caller that gave up while it waited has moved on, and its request must not arrive late.
  if (client_.hung_up() || !leg_) throw Failure("closed before the request was passed");

  exchange_ = Exchange{request.method == "HEAD", Clock::now(), false, std::move(write), merge_reply};
  auto upstream = leg_->connection.stream;
  for (;;) {
    const auto piece = requests_.take();
    co_await upstream.write(piece.wire);
    if (requests_.done()) co_return;
    co_await requests_.read_more();
  }
}

Task<> Connection::read_replies(std::shared_ptr<Connection> self, std::shared_ptr<Leg> leg) {
  try {
    for (;;) {
      const bool replied = co_await leg->replies.wait_for_message();
      if (!replied || self->leg_ != leg || !self->exchange_) break;
      const bool reusable = co_await self->forward_reply(*leg);
      if (!reusable) self->close();
    }
  } catch (const Failure& failure) {
    log::debug("a connection to the API server ended: {}", failure.what());
  }
  if (self->leg_ != leg) co_return;
  if (self->exchange_) {
    if (!self->client_.hung_up()) {
      ++self->context_.counters.upstream_broken;
      self->context_.upstream.suspect(leg->connection.address);
    }
    self->close();
  } else {
    // The API server closes idle connections. The client's may be carrying a local watch.
    self->drop_leg();
  }
}

// Returns whether the connections can take another request.
Task<bool> Connection::forward_reply(Leg& leg) {
  auto& reader = leg.replies;
  const auto still_wanted = [&] {
    if (leg_.get() != &leg) throw Failure("the reply is no longer wanted");
  };
  const auto head = co_await reader.read_head(exchange_->head_request);
  still_wanted();
  const bool interim = head.status / 100 == 1 && head.status != 101;
  if (!interim) {
    exchange_->answered = true;
    context_.counters.upstream_seconds.Observe(
        std::chrono::duration<double>(Clock::now() - exchange_->sent).count());
  }

  for (std::string body;;) {
    auto piece = reader.take();
    if (exchange_->merge_reply && body.size() < kLargestPod) body += piece.body;
    // The mirror learns of a write before its caller does, who may act on it at once.
    if (auto write = reader.done() && !interim ? std::move(exchange_->write) : nullptr)
      write->answered(head.status, body);
    leg.writing_to_client = true;
    co_await client_.write(piece.wire);
    leg.writing_to_client = false;
    still_wanted();
    if (reader.done()) break;
    if (watcher_) watcher_->news.notify();
    co_await reader.read_more();
    still_wanted();
  }
  if (interim) co_return true;

  upgraded_ = head.status == 101;
  finish_exchange();
  if (upgraded_) {
    const auto early = reader.take_surplus();
    co_await client_.write(early);
    co_await net::pump(leg.connection.stream, client_);
  }
  co_return head.keep_alive && !upgraded_;
}

Task<> Connection::send_events(std::shared_ptr<Connection> self, std::shared_ptr<Watcher> watcher) {
  try {
    auto wire = net::chunked_head(kube::kJson);
    for (bool last = false; !last; wire.clear()) {
      // Patroni decodes each chunk by itself, so an event is never split.
      const auto events = std::exchange(watcher->events, {});
      for (std::size_t begin = 0; begin < events.size();) {
        const auto end = events.find('\n', begin) + 1;
        wire += net::to_chunk(std::string_view(events).substr(begin, end - begin));
        begin = end;
      }
      last = watcher->ended;
      if (last) wire += net::kLastChunk;
      if (wire.empty()) co_await watcher->news.wait();
      co_await self->client_.write(wire);
    }
    self->finish_exchange();
  } catch (const Failure&) {
    self->close();
  }
}

// Ends the watch as the API server would, between two events, so that Patroni logs no error.
Task<> Connection::end_passed_watch(std::shared_ptr<Connection> self, std::shared_ptr<Watcher> watcher) {
  const std::function<bool()> ended = [&] { return watcher->ended; };
  co_await watcher->news.wait_until(ended);
  const std::function<bool()> between_events = [&] {
    return self->watcher_ != watcher ||
           (self->leg_ && !self->leg_->writing_to_client && self->leg_->replies.between_chunks());
  };
  const bool clean = co_await watcher->news.wait_until(between_events, Clock::now() + 1s);
  if (self->watcher_ != watcher) co_return;
  try {
    if (!clean) throw Failure("the watch is in the middle of an event");
    self->drop_leg();
    co_await self->client_.write(net::kLastChunk);
    self->finish_exchange();
  } catch (const Failure&) {
    self->close();
  }
}

void Connection::finish_exchange() {
  exchange_.reset();
  if (const auto watcher = std::exchange(watcher_, nullptr)) {
    watcher->ended = true;
    watcher->news.notify();
  }
  idle_.notify();
}

void Connection::drop_leg() {
  if (const auto leg = std::exchange(leg_, nullptr)) leg->connection.stream.close();
}

void Connection::close() {
  closed_ = true;
  client_.close();
  drop_leg();
  finish_exchange();
}

}  // namespace hush::gate
