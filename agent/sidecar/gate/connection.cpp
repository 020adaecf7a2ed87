#include "sidecar/gate/connection.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <boost/json/serialize.hpp>

#include "base/json.hpp"
#include "kube/client.hpp"

namespace hush::gate {
namespace {

constexpr std::size_t kLargestCandidate = 128 << 10;
constexpr Duration kHandshakeTimeout = 30s;

// Patroni reads this as missing RBAC, and turns bypass_api_service off.
constexpr std::string_view kNoBypass =
    R"({"kind":"Status","apiVersion":"v1","metadata":{},"status":"Failure","reason":"Forbidden","code":403,)"
    R"("message":"patroni-hush bypasses the API service on Patroni's behalf"})";

// The bytes of a patch that sets the annotation `status`, but with another value for it.
std::string with_status(const net::Head& head, std::string_view body, std::string_view status) {
  auto patch = parse_json(body);
  patch.at("metadata").at("annotations").at("status") = status;
  net::Request request{head.method, head.target, head.headers, boost::json::serialize(patch)};
  std::erase_if(request.headers, [](const auto& header) {
    return boost::iequals(header.first, "Content-Length") ||
           boost::iequals(header.first, "Transfer-Encoding");
  });
  return net::to_wire(request);
}

}  // namespace

Connection::Connection(Executor executor, Context& context, net::Stream client,
                       std::function<void()> on_patroni)
    : executor_(std::move(executor)),
      context_(context),
      client_(std::move(client)),
      requests_(client_, net::MessageReader::Kind::requests, kLargestHead),
      on_patroni_(std::move(on_patroni)) {}

Task<> Connection::run() {
  std::string cause = "the client gave up waiting for the answer";
  try {
    if (context_.upstream.in_doubt()) {
      // Patroni waits half as long to connect as for a reply. Were that to succeed here while the API server
      // cannot be reached, a primary that is cut off would demote later than without the gate.
      auto race = context_.upstream.start(client_);
      if (co_await race.reach()) co_await shake_hands();
      co_await connect(race);
    } else {
      co_await shake_hands();
    }
    co_await read_requests();
  } catch (const Failure& failure) {
    cause = failure.what();
    log::debug("a connection to the gate ended: {}", cause);
  }
  if (exchange_ && !exchange_->answered) {
    report_drop(cause);
    if (server_) context_.upstream.suspect(server_->connection.address);
  }
  close(true);
}

Task<> Connection::shake_hands() {
  try {
    client_.expire_after(kHandshakeTimeout);
    co_await client_.handshake_as_server(context_.tls);
    client_.never_expire();
  } catch (const Failure& failure) {
    if (failure.kind == Failure::Kind::untrusted) context_.on_rejected();
    throw;
  }
}

Task<> Connection::read_requests() {
  const std::function<bool()> idle = [this] { return !exchange_ && watch_ == 0; };
  for (;;) {
    if (!co_await requests_.wait_for_message()) co_return;
    co_await idle_.wait_until(idle);
    if (closed_) co_return;
    if (upgraded_) break;

    const auto request = co_await requests_.read_head();
    caller_.patroni = from_patroni(request);
    authorization_ = net::header(request.headers, "Authorization");
    const auto standing = context_.tokens.standing(authorization_);
    caller_.own_token = standing == Tokens::Standing::accepted;
    caller_.unproved_token = standing == Tokens::Standing::unproved;
    if (caller_.patroni && standing != Tokens::Standing::foreign) on_patroni_();

    auto chosen = route(request, caller_, context_.name_space, context_.pod_name);
    if (request.method == "GET" && !requests_.done()) chosen = Pass{};
    co_await std::visit([&](const auto& way) { return handle(request, way); }, chosen);
  }

  auto upstream = server_->connection.stream;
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
  auto list = co_await context_.dispatcher.list(route.selector);
  co_await (list.json ? answer(200, std::move(*list.json)) : pass(request));
}

Task<> Connection::handle(const net::Head& request, const WatchPods& route) {
  const auto watch = watch_ = context_.dispatcher.new_id();
  // A watch with an unproved token is passed, and ended as soon as the API server has accepted it. Patroni
  // then lists again, and that list is served from here.
  if (caller_.own_token && context_.dispatcher.begin_watch(watch, route.selector, route.version)) {
    net::spawn(executor_, send_events(shared_from_this(), watch));
    co_return;
  }
  co_await pass(request);
  net::spawn(executor_, end_passed_watch(shared_from_this(), watch));
}

Task<> Connection::handle(const net::Head& request, WriteOwnPod route) {
  if (route.plain_merge) co_await requests_.read_up_to(kLargestCandidate);
  model::PodWrite write{route.plain_merge && requests_.done(), caller_.own_token};
  if (requests_.done())
    write.patch = model::parse_patch(requests_.body(), context_.name_space, context_.pod_name);

  const auto id = context_.dispatcher.new_id();
  auto decision = co_await context_.dispatcher.write(id, std::move(write));
  if (!decision.json) {
    write_ = id;
    auto rewritten = decision.status ? with_status(request, requests_.body(), *decision.status) : "";
    co_await pass(request, !route.has_query, std::move(rewritten));
    co_return;
  }
  co_await answer(200, std::move(*decision.json));
  if (!request.keep_alive) {
    close();
  } else if (caller_.patroni && (!server_ || Clock::now() - server_used_ > context_.keep_warm_after)) {
    net::spawn(executor_, keep_warm(shared_from_this()));
  }
}

Task<> Connection::answer(unsigned status, std::string json) {
  requests_.take();
  const auto wire = net::to_wire(net::respond(status, std::string(kube::kJson), std::move(json)));
  co_await client_.write(wire);
}

Task<> Connection::send_events(std::shared_ptr<Connection> self, machines::Id watch) {
  try {
    for (auto wire = net::chunked_head(kube::kJson); !wire.empty();) {
      co_await self->client_.write(wire);
      const auto events = co_await self->context_.dispatcher.events(watch);
      wire = std::string();
      // Patroni decodes each chunk by itself, so an event is never split.
      for (const auto& event : events) wire += net::to_chunk(event);
    }
    co_await self->client_.write(net::kLastChunk);
    self->finish_exchange();
  } catch (const Failure&) {
    self->close(true);
  }
}

void Connection::end_write(machines::WriteOutcome outcome) {
  if (write_ != 0) context_.dispatcher.write_ended(std::exchange(write_, 0), std::move(outcome));
}

void Connection::finish_exchange(bool by_client) {
  end_write({.refused = !exchange_ || !exchange_->sent});
  exchange_.reset();
  if (watch_ != 0) context_.dispatcher.watch_over(std::exchange(watch_, 0), by_client);
  idle_.notify();
}

void Connection::drop_server() {
  if (const auto server = std::exchange(server_, nullptr)) server->connection.stream.close();
}

void Connection::close(bool by_client) {
  closed_ = true;
  client_.close();
  drop_server();
  finish_exchange(by_client);
}

}  // namespace hush::gate
