#include "net/race.hpp"

#include <cerrno>
#include <deque>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/this_coro.hpp>

#include "net/connect.hpp"

namespace hush::net {

namespace asio = boost::asio;
using asio::ip::tcp;

namespace {

// Patroni may allow a handshake as little as a second, and several addresses must fit into that.
constexpr Duration kHeadStart = 300ms;

os::Descriptor begin_connecting(const Address& address) {
  const tcp::endpoint endpoint(asio::ip::make_address(address.host), address.port);
  os::Descriptor socket(
      ::socket(endpoint.protocol().family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const auto size = static_cast<socklen_t>(endpoint.size());
  if (!socket || (::connect(socket.get(), endpoint.data(), size) != 0 && errno != EINPROGRESS)) {
    throw Failure(std::generic_category().message(errno));
  }
  return socket;
}

// Connecting to the unspecified address reaches loopback.
bool same_place(const Address& target, const Address& avoid) {
  auto ip = asio::ip::make_address(target.host);
  if (ip.is_v6() && ip.to_v6().is_v4_mapped())
    ip = asio::ip::make_address_v4(asio::ip::v4_mapped, ip.to_v6());
  return target.port == avoid.port && (ip.is_unspecified() || ip == asio::ip::make_address(avoid.host));
}

}  // namespace

struct Race::State {
  struct Entry {
    Address given;
    Address target;
  };

  Options options;
  Instant deadline = Clock::now() + options.timeout;
  std::deque<Entry> waiting;
  Instant next_start;
  unsigned running = 0;
  std::vector<Stream> streams;
  bool reached = false;
  bool over = false;
  std::optional<Winner> winner;
  std::string causes;
  Signal changed;

  void note(const std::string& cause) { causes.append(causes.empty() ? "" : "; ").append(cause); }

  static Task<> attempt(std::shared_ptr<State> self, Executor executor, Entry entry) {
    const auto where = to_string(entry.given);
    std::string context;
    try {
      if (is_ip(entry.target.host)) {
        context = "cannot connect to " + where + ": ";
        if (self->over) throw Failure("it is no longer wanted");
        if (self->options.avoid && same_place(entry.target, *self->options.avoid))
          throw Failure("that is this agent's own gate");
        auto stream = self->streams.emplace_back(executor, begin_connecting(entry.target));
        stream.expire_at(self->deadline);
        co_await stream.finish_connecting();
        context.clear();
        self->reached = true;
        self->changed.notify();
        if (self->options.handshake) co_await self->options.handshake(stream);
        if (!self->winner) self->winner = {stream, entry.given};
      } else {
        const auto found =
            co_await resolve(entry.given, std::chrono::ceil<Duration>(self->deadline - Clock::now()));
        for (auto each = found.rbegin(); each != found.rend(); ++each)
          self->waiting.push_front({entry.given, *each});
      }
    } catch (const Failure& failure) {
      self->note((failure.kind == Failure::Kind::untrusted ? where + ": " : context) + failure.what());
    }
    --self->running;
    self->next_start = Clock::now();
    self->changed.notify();
  }

  // Starts the next attempt when it is due, or waits for news. Returns false when the race is lost.
  static Task<bool> step(std::shared_ptr<State> self) {
    const auto now = Clock::now();
    if (!self->waiting.empty() && now >= self->next_start) {
      const auto executor = co_await asio::this_coro::executor;
      ++self->running;
      self->next_start = now + kHeadStart;
      auto entry = std::move(self->waiting.front());
      self->waiting.pop_front();
      spawn(executor, attempt(self, executor, std::move(entry)));
      co_return true;
    }
    if (self->running == 0) co_return false;
    co_await self->changed.wait(self->waiting.empty() ? now + kHeadStart : self->next_start);
    co_return self->winner || !self->options.client || !self->options.client->hung_up();
  }
};

Race::Race(Options options) : state_(new State{std::move(options)}) {
  for (const auto& address : state_->options.addresses) state_->waiting.push_back({address, address});
}

Race::~Race() {
  state_->over = true;
  for (auto& stream : state_->streams) {
    if (!state_->winner || stream != state_->winner->stream) stream.close();
  }
}

Task<bool> Race::reach() {
  while (!state_->reached) {
    if (!co_await State::step(state_)) break;
  }
  co_return state_->reached;
}

Task<Race::Winner> Race::finish() {
  while (!state_->winner) {
    if (co_await State::step(state_)) continue;
    if (state_->running > 0) state_->note("no connection was made before the client gave up");
    throw Failure(state_->causes);
  }
  co_return *state_->winner;
}

}  // namespace hush::net
