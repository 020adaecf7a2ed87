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
    links_changed_.notify();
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
  links_changed_.notify();  // the listener may have closed another connection for this one
  stream.expire_after(machines::kIntroduction);
  stream.keep_alive(kLinkKeepalive);
  co_await stream.handshake_as_server(tls_);
  stream.never_expire();
  const auto& link = links_[id] = {FrameSender::start(executor_, stream)};
  driver_.tell([&](machines::Machine& machine, machines::Turn& turn) {
    machine.receiver.connected(turn, id, stream.peer_fingerprint());
  });
  while (!link.admitted && !stream.hung_up()) co_await links_changed_.wait(Clock::now() + 1s);
  try {
    for (std::string buffer; link.admitted;) {
      const auto message = co_await read_frame(stream, buffer);
      auto update = decode(message);
      driver_.tell([&](machines::Machine& machine, machines::Turn&) {
        machine.receiver.received(id, std::move(update));
      });
      if (!buffer.empty()) co_await net::yield();
    }
  } catch (const Failure& failure) {
    log::debug("a peer's link ended: {}", failure.what());
  }
  link.sender->close();
  driver_.tell([id](machines::Machine& machine, machines::Turn&) { machine.receiver.closed(id); });
  links_.erase(id);
}

}  // namespace hush::peers
