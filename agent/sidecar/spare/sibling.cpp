#include "sidecar/spare/sibling.hpp"

namespace hush::spare {
namespace {

using Kind = net::Channel::Received::Kind;

constexpr std::string_view kPort = "port";
constexpr std::string_view kConnection = "connection";

// Patroni has gone once it has had no connection for this long.
constexpr Duration kGoneAfter = 1s;

}  // namespace

Sibling::Sibling(const Executor& executor, Port& port, relay::Relay& relay, std::function<void()> review)
    : port_(port), relay_(relay), review_(std::move(review)) {
  relay_.on_accept = [this](const os::Descriptor& connection) { share(connection); };
  relay_.on_change = review_;
  net::spawn(executor, beat());
}

Task<> Sibling::beat() {
  for (;;) {
    ours_.prune();
    theirs_.prune();
    review_();
    send(true);
    co_await beat_now_.wait(net::next_tick(told_.silence / 3));
  }
}

void Sibling::send(bool even_if_unchanged) {
  if (!channel_) return;
  if ((even_if_unchanged || sent_ != told_) && channel_->send(to_text(told_))) sent_ = told_;
  // Descriptors that a paused sibling has not read would keep closed connections in the kernel.
  if (state_ != State::up) return;
  if (port_.socket() && port_sent_ != port_.identity() && channel_->send(kPort, port_.socket()))
    port_sent_ = port_.identity();
  ours_.pass_on([this](const os::Descriptor& connection) { return channel_->send(kConnection, connection); });
}

void Sibling::tell(SiblingHeartbeat heartbeat) {
  if (heartbeat.patroni_connected || told_.patroni_connected || heard().patroni_connected)
    patroni_seen_ = Clock::now();
  if (heartbeat.silence < told_.silence) beat_now_.notify();
  heartbeat.has_port = static_cast<bool>(port_.socket());
  heartbeat.stopping = told_.stopping;
  heartbeat.covers = heard().stopping && (told_.covers || (!told_.stopping && heartbeat.has_port));
  told_ = heartbeat;
  send(false);
}

void Sibling::share(const os::Descriptor& connection) {
  ours_.add(net::duplicate(connection));
  send(false);
}

void Sibling::take(net::Channel::Received message) {
  if (message.text == kPort) {
    port_.adopt(std::move(message.descriptor));
  } else if (message.text == kConnection) {
    theirs_.add(std::move(message.descriptor));
  } else if (const auto heartbeat = parse_heartbeat(message.text)) {
    heard_ = *heartbeat;
    state_ = State::up;
  }
  pause_.heard(Clock::now(), heard_.silence);
}

void Sibling::cut_its_connections() {
  if (const auto count = theirs_.cut_all(); count > 0 && state_ == State::silent)
    log::warn("cut {} connections that the paused container held", count);
  relay_.expect_reconnection();
}

Task<> Sibling::talk(net::Channel channel) {
  channel_ = channel;
  sent_.reset();
  port_sent_ = 0;
  ours_.forget_passing_on();
  send(true);
  pause_ = {};
  for (auto wake = Instant::max();;) {
    auto received = co_await channel.receive(wake);
    if (received.kind == Kind::end) break;
    const bool silence = received.kind == Kind::silence;
    if (!silence) take(std::move(received));
    machines::Turn turn{Clock::now()};
    const auto verdict = pause_.check(turn, silence ? worker_alive_until() : Instant());
    wake = turn.wake;
    if (verdict >= machines::PauseDetector::State::silent) state_ = State::silent;
    if (verdict == machines::PauseDetector::State::paused) cut_its_connections();
    review_();
  }
  channel_.reset();
  state_ = State::gone;
  review_();
  cut_its_connections();
}

Task<> Sibling::leave(Duration timeout, std::function<bool()> may_leave) {
  told_.stopping = true;
  bool said = false;
  for (const auto deadline = Clock::now() + timeout; Clock::now() < deadline;) {
    review_();
    if (heard().covers && may_leave()) break;
    if (!patroni_seen_ || Clock::now() - *patroni_seen_ > kGoneAfter) break;
    if (!std::exchange(said, true)) log::info("stopping as soon as Patroni can do without this container");
    co_await net::sleep(20ms);
  }
}

}  // namespace hush::spare
