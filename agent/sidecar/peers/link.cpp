#include "sidecar/peers/link.hpp"

#include <boost/asio/this_coro.hpp>

#include "net/backoff.hpp"
#include "net/connect.hpp"
#include "sidecar/peers/frames.hpp"

namespace hush::peers {
namespace {

constexpr Duration kConnectTimeout = 2s;

}  // namespace

Link::Link(Target target, net::TlsContext tls, net::Signal& answered)
    : target_(std::move(target)), tls_(std::move(tls)), answered_(answered) {}

void Link::start(const Executor& executor) {
  net::spawn(executor, keep_dialling(shared_from_this()));
}

void Link::stop() {
  stopped_ = true;
  if (stream_) stream_->close();
  wake_.notify();
}

void Link::redial() {
  redial_ = true;
  wake_.notify();
}

void Link::begin_trouble() {
  if (!trouble()) troubled_since_ = Clock::now();
  verdict_.reset();
}

void Link::send(const peer::v1::Update& update) {
  // A refusal stands until it is taken back, so that a peer that keeps refusing is not waited for.
  if (!trouble()) begin_trouble();
  const auto sequence = update_.sequence() + 1;
  update_ = update;
  update_.set_sequence(sequence);
  wake_.notify();
}

std::optional<rules::Reason> Link::trouble() const {
  if (!stream_) return rules::Reason::peer_unreachable;
  if (!verdict_) return rules::Reason::peer_timeout;
  if (verdict_ != peer::v1::VERDICT_CONFIRMED) return rules::Reason::peer_refused;
  return std::nullopt;
}

Task<> Link::send_updates(std::shared_ptr<Link> self, net::Stream stream) {
  try {
    for (std::uint64_t sent = 0; self->stream_ == stream;) {
      if (sent == self->update_.sequence()) {
        co_await self->wake_.wait();
        continue;
      }
      sent = self->update_.sequence();
      const auto frame = to_frame(self->update_.SerializeAsString());
      co_await stream.write(frame);
    }
  } catch (const Failure&) {
    stream.close();
  }
}

Task<> Link::converse() {
  auto stream = co_await net::connect(target_.address, kConnectTimeout);
  stream.keep_alive(kLinkKeepalive);
  const std::string any_name;
  co_await stream.handshake_as_client(tls_, any_name);
  if (stream.peer_fingerprint() != target_.fingerprint) {
    throw Failure("the agent at " + to_string(target_.address) + " does not hold the key that the pod names");
  }
  if (stopped_) co_return;
  stream.never_expire();
  stream_ = stream;
  net::spawn(co_await boost::asio::this_coro::executor, send_updates(shared_from_this(), stream));

  for (std::string buffer;;) {
    const auto message = co_await read_frame(stream, buffer);
    peer::v1::Answer answer;
    if (!answer.ParseFromString(message)) throw Failure("its answer cannot be read");
    if (answer.sequence() != update_.sequence()) continue;
    begin_trouble();
    verdict_ = answer.verdict();
    answered_.notify();
  }
}

Task<> Link::keep_dialling(std::shared_ptr<Link> self) {
  net::Backoff backoff(100ms, 3s);
  const std::function<bool()> prompted = [&] { return self->redial_ || self->stopped_; };
  while (!self->stopped_) {
    self->redial_ = false;
    const auto began = Clock::now();
    try {
      co_await self->converse();
    } catch (const Failure& failure) {
      self->last_failure_ = failure.what();
    }
    self->begin_trouble();
    if (auto stream = std::exchange(self->stream_, std::nullopt)) {
      stream->close();
      self->redial_ = false;
      if (Clock::now() - began > 5s) backoff.reset();
    }
    self->wake_.notify();
    self->answered_.notify();
    co_await self->wake_.wait_until(prompted, Clock::now() + backoff.next());
  }
}

}  // namespace hush::peers
