#include "sidecar/peers/receiver.hpp"

#include "net/certificates.hpp"
#include "sidecar/peers/advert.hpp"
#include "sidecar/peers/frames.hpp"

namespace hush::peers {
namespace {

using namespace peer::v1;

constexpr std::size_t kMostStrangers = 64;
// Time for a handshake and a first update, and for the mirror to learn of a new agent's key.
constexpr Duration kIntroduction = 3s;
// An offer that still does not fit after this long may mean that the mirror's watch has gone silent.
constexpr Duration kMirrorLag = 500ms;

}  // namespace

struct Receiver::Sender {
  net::Stream stream;
  std::string fingerprint;
  Instant connected = Clock::now();
  Update update;
  Instant update_came;
  std::string uid;  // once the mirror has vouched for it
  bool applied = false;
  bool doubted_mirror = false;
  bool gone = false;
};

Receiver::Receiver(const Executor& executor, os::Descriptor socket, net::TlsContext tls,
                   mirror::Mirror& mirror, const mirror::Feed& feed,
                   std::function<void(const std::string&)> heard_from)
    : executor_(executor),
      tls_(std::move(tls)),
      mirror_(mirror),
      feed_(feed),
      heard_from_(std::move(heard_from)),
      listener_(executor, std::move(socket), kMostStrangers,
                [this](net::Stream stream) { return receive(std::move(stream)); }) {
  listener_.set_accepting(true);
}

// The pod that the update names, if the sender holds that pod's key.
const rules::Pod* Receiver::identify(Sender& sender) {
  for (const auto& [name, pod] : mirror_.members().pods()) {
    if (pod.uid != sender.update.pod_uid() || name == mirror_.self().name) continue;
    const auto advert = advert_of(pod);
    if (!advert || advert->fingerprint != sender.fingerprint) return nullptr;
    if (sender.uid.empty()) {
      // Only the newest link from a pod counts, or an old update could overtake a new one.
      sender.uid = pod.uid;
      if (auto older = identified_.extract(pod.uid)) older.mapped().close();
      identified_.emplace(pod.uid, sender.stream);
      listener_.exempt(sender.stream);
      heard_from_(pod.uid);
    }
    const auto newest = identified_.find(pod.uid);
    return newest != identified_.end() && newest->second == sender.stream ? &pod : nullptr;
  }
  return nullptr;
}

Verdict Receiver::judge(Sender& sender) {
  const auto& update = sender.update;
  if (update.protocol_version() != kProtocolVersion || update.kind_case() == Update::KIND_NOT_SET)
    return VERDICT_UNKNOWN_VERSION;

  if (const auto* pod = sender.applied ? nullptr : identify(sender)) {
    if (update.has_withdrawal()) {
      sender.applied = true;
      mirror_.lift(pod->name, {update.withdrawal().from_resource_version()});
    } else if (pod->status && net::sha256(*pod->status) == update.offer().annotation_hash()) {
      sender.applied = true;
      mirror_.lay(*pod, update.offer().status());
    }
  }
  if (feed_.why_not_showing()) return VERDICT_NOT_SHOWING;
  return sender.applied ? VERDICT_CONFIRMED : VERDICT_MISMATCH;
}

// A verdict can change with no new update: the mirror catches up, or Patroni stops watching.
Task<> Receiver::keep_answering(std::shared_ptr<Sender> sender) {
  try {
    for (Answer sent; !sender->gone;) {
      const auto verdict = judge(*sender);
      if (verdict != sent.verdict() || sender->update.sequence() != sent.sequence()) {
        sent.set_verdict(verdict);
        sent.set_sequence(sender->update.sequence());
        const auto frame = to_frame(sent.SerializeAsString());
        co_await sender->stream.write(frame);
        continue;
      }

      auto next = Instant::max();
      if (verdict == VERDICT_MISMATCH && sender->uid.empty()) {
        next = sender->connected + kIntroduction;
        if (Clock::now() >= next) break;
      } else if (verdict == VERDICT_MISMATCH && !sender->doubted_mirror) {
        next = sender->update_came + kMirrorLag;
        sender->doubted_mirror = Clock::now() >= next;
        if (sender->doubted_mirror) mirror_.refresh();
      }
      co_await mirror_.changed().wait(next);
    }
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): the close below tells the reading task
  }
  sender->stream.close();
}

Task<> Receiver::receive(net::Stream stream) {
  stream.expire_after(kIntroduction);
  stream.keep_alive(kLinkKeepalive);
  co_await stream.handshake_as_server(tls_);
  const std::shared_ptr<Sender> sender(new Sender{stream, stream.peer_fingerprint()});
  try {
    std::string buffer;
    for (bool first = true;; first = false) {
      const auto message = co_await read_frame(stream, buffer);
      if (!sender->update.ParseFromString(message)) throw Failure("an update cannot be read");
      sender->update_came = Clock::now();
      sender->applied = sender->doubted_mirror = false;
      if (first) {
        stream.never_expire();
        net::spawn(executor_, keep_answering(sender));
      }
      mirror_.changed().notify();
      // A stranger's updates change nothing, and must not keep the event loop busy.
      co_await net::sleep(sender->uid.empty() && !first ? 50ms : 0ms);
    }
  } catch (const Failure& failure) {
    log::debug("a peer's link ended: {}", failure.what());
  }
  // Its last offer stays on show, as its last annotation would.
  sender->gone = true;
  std::erase_if(identified_, [&](const auto& entry) { return entry.second == stream; });
  mirror_.changed().notify();
}

}  // namespace hush::peers
