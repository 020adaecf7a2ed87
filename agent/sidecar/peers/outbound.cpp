#include "sidecar/peers/outbound.hpp"

#include <utility>

#include "net/backoff.hpp"
#include "net/connect.hpp"
#include "peer.pb.h"
#include "sidecar/peers/frames.hpp"

namespace hush::peers {
namespace {

namespace act = machines::act;
using machines::Machine;
using machines::Turn;

constexpr Duration kConnectTimeout = 2s;

std::string encode(const machines::Update& update) {
  peer::v1::Update message;
  message.set_protocol_version(kProtocolVersion);
  message.set_sequence(update.sequence);
  message.set_pod_uid(update.pod_uid);
  if (update.content->status) {
    message.mutable_offer()->set_status(*update.content->status);
    message.mutable_offer()->set_annotation_hash(update.content->annotation_hash);
  } else {
    message.mutable_withdrawal()->set_from_resource_version(update.content->from.number);
  }
  return message.SerializeAsString();
}

}  // namespace

struct Outbound::Link {
  act::DialLink target;
  std::shared_ptr<FrameSender> sender;  // while it is connected
  bool redial = false;
  bool dropped = false;
  net::Signal prompted;
};

Outbound::Outbound(Executor executor, mirror::Driver& driver, const machines::Live& live, net::TlsContext tls)
    : executor_(std::move(executor)), driver_(driver), live_(live), tls_(std::move(tls)) {
  driver.on<act::DialLink>([this](const auto& order) {
    auto& link = links_[order.link] = std::make_shared<Link>();
    link->target = order;
    net::spawn(executor_, keep_dialling(link));
  });
  driver.on<act::SendUpdate>([this](const auto& order) {
    if (const auto& sender = links_.at(order.link)->sender) sender->send(encode(order.update));
  });
  driver.on<act::RedialLink>([this](const auto& order) {
    links_.at(order.link)->redial = true;
    links_.at(order.link)->prompted.notify();
  });
  driver.on<act::DropLink>([this](const auto& order) {
    const auto link = links_.extract(order.link).mapped();
    link->dropped = true;
    link->prompted.notify();
    if (link->sender) link->sender->close();
  });
}

Task<> Outbound::converse(std::shared_ptr<Link> link) {
  const auto id = link->target.link;
  const net::Address address{link->target.ip, link->target.advert.port};
  if (!net::is_ip(address.host)) throw Failure("its pod has no IP address");
  auto stream = co_await net::connect(address, kConnectTimeout);
  stream.keep_alive(kLinkKeepalive);
  const std::string any_name;
  co_await stream.handshake_as_client(tls_, any_name);
  if (stream.peer_fingerprint() != link->target.advert.fingerprint)
    throw Failure("the agent at " + to_string(address) + " does not hold the key that the pod names");
  if (link->dropped) co_return;
  stream.never_expire();
  link->sender = FrameSender::start(executor_, stream);
  driver_.tell([&](Machine& machine, Turn& turn) { machine.links.connected(turn, id); });

  for (std::string buffer;;) {
    const auto message = co_await read_frame(stream, buffer);
    peer::v1::Answer answer;
    if (!answer.ParseFromString(message)) throw Failure("its answer cannot be read");
    const auto verdict = static_cast<machines::Verdict>(answer.verdict());
    driver_.tell(
        [&](Machine& machine, Turn& turn) { machine.links.answered(turn, id, answer.sequence(), verdict); });
  }
}

Task<> Outbound::keep_dialling(std::shared_ptr<Link> link) {
  net::Backoff backoff(100ms, 3s);
  const std::function<bool()> prompted = [&] { return link->redial || link->dropped; };
  while (!link->dropped) {
    link->redial = false;
    const auto began = Clock::now();
    std::string cause;
    try {
      co_await converse(link);
    } catch (const Failure& failure) {
      cause = failure.what();
    }
    if (const auto sender = std::exchange(link->sender, nullptr)) {
      sender->close();
      link->redial = false;
      if (Clock::now() - began > 5s) backoff.reset();
    }
    driver_.tell(
        [&](Machine& machine, Turn& turn) { machine.links.disconnected(turn, link->target.link, cause); });
    // A member that comes back must soon see true positions again.
    const auto deadline = Clock::now() + std::min<Duration>(backoff.next(), live_.timing.loop_wait / 2);
    co_await link->prompted.wait_until(prompted, deadline);
  }
}

}  // namespace hush::peers
