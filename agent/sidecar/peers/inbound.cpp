#include "sidecar/peers/inbound.hpp"

#include "peer.pb.h"

namespace hush::peers {
namespace {

namespace act = machines::act;

constexpr std::size_t kMostStrangers = 64;

machines::Update decode(const std::string& text) {
  peer::v1::Update message;
  if (!message.ParseFromString(text)) throw Failure("an update cannot be read");
  machines::Update update{message.sequence(), message.pod_uid()};
  if (message.protocol_version() != kProtocolVersion) return update;
  if (message.has_offer()) update.content = {message.offer().status(), message.offer().annotation_hash()};
  if (message.has_withdrawal())
    update.content = machines::StatusUpdate{.from = {message.withdrawal().from_resource_version()}};
  return update;
}

}  // namespace

Inbound::Inbound(const Executor& executor, os::Descriptor socket, mirror::Driver& driver, net::TlsContext tls)
    : executor_(executor),
      driver_(driver),
      tls_(std::move(tls)),
      listener_(executor, std::move(socket), kMostStrangers,
                [this](net::Stream stream) { return receive(std::move(stream)); }) {
  driver.on<act::Admit>([this](const auto& order) {
    auto& link = links_.at(order.sender);
    link.admitted = true;
    listener_.exempt(link.sender->stream());
  });
  driver.on<act::SendVerdict>([this](const auto& order) {
    peer::v1::Answer answer;
    answer.set_sequence(order.sequence);
    answer.set_verdict(static_cast<peer::v1::Verdict>(order.verdict));
    links_.at(order.sender).sender->send(answer.SerializeAsString());
  });
  driver.on<act::Dismiss>([this](const auto& order) { links_.at(order.sender).sender->close(); });
  listener_.set_accepting(true);
}

Task<> Inbound::receive(net::Stream stream) {
  const auto id = ++last_id_;
  stream.expire_after(machines::kIntroduction);
  stream.keep_alive(kLinkKeepalive);
  co_await stream.handshake_as_server(tls_);
  const auto fingerprint = stream.peer_fingerprint();
  auto& link = links_[id] = {FrameSender::start(executor_, stream)};
  try {
    std::string buffer;
    for (bool first = true;; first = false) {
      const auto message = co_await read_frame(stream, buffer);
      if (first) stream.never_expire();
      auto update = decode(message);
      driver_.tell([&](machines::Machine& machine, machines::Turn& turn) {
        machine.receiver.received(turn, id, fingerprint, std::move(update));
      });
      // A stranger's updates change nothing, and must not keep the event loop busy.
      if (!buffer.empty() || !link.admitted) co_await net::sleep(link.admitted || first ? 0ms : 50ms);
    }
  } catch (const Failure& failure) {
    log::debug("a peer's link ended: {}", failure.what());
  }
  link.sender->close();
  driver_.tell([id](machines::Machine& machine, machines::Turn&) { machine.receiver.closed(id); });
  links_.erase(id);
}

}  // namespace hush::peers
