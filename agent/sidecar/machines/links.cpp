#include "sidecar/machines/links.hpp"

#include <utility>

namespace hush::machines {

std::optional<Reason> Links::Other::trouble() const {
  if (link == 0) return Reason::peer_no_agent;
  if (!connected) return Reason::peer_unreachable;
  if (!verdict) return Reason::peer_timeout;
  if (verdict != Verdict::confirmed) return Reason::peer_refused;
  return std::nullopt;
}

void Links::Other::await_verdict(Instant now) {
  if (!trouble()) troubled_since = now;
  verdict.reset();
}

Links::Links(const Mirror& mirror, const Live& live)
    : mirror_(mirror), live_(live), latest_{1, mirror.self().uid, StatusUpdate{.from = kNever}} {}

Links::Other* Links::find(Id link) {
  for (auto& [uid, other] : others_) {
    if (other.link == link) return &other;
  }
  return nullptr;
}

void Links::connected(Turn& turn, Id link) {
  auto* other = find(link);
  if (other == nullptr) return;
  other->connected = true;
  turn.ask(act::SendUpdate{link, latest_});
}

void Links::disconnected(Turn& turn, Id link, std::string cause) {
  auto* other = find(link);
  if (other == nullptr) return;
  other->await_verdict(turn.now);
  other->connected = false;
  other->failure = std::move(cause);
}

void Links::answered(Turn& turn, Id link, std::uint64_t sequence, Verdict verdict) {
  auto* other = find(link);
  if (other == nullptr || (sequence != latest_.sequence && sequence != kAnySequence)) return;
  other->await_verdict(turn.now);
  other->verdict = verdict;
}

void Links::heard_from(Turn& turn, const std::string& uid) {
  const auto other = others_.find(uid);
  if (other != others_.end() && other->second.trouble() == Reason::peer_unreachable)
    turn.ask(act::RedialLink{other->second.link});
}

void Links::send(Turn& turn, StatusUpdate content) {
  if (content == latest_.content) return;
  latest_.content = std::move(content);
  ++latest_.sequence;
  for (auto& [uid, other] : others_) {
    // A refusal stands until it is taken back, so that a peer that keeps refusing is not waited for.
    if (!other.trouble()) other.await_verdict(turn.now);
    if (other.connected) turn.ask(act::SendUpdate{other.link, latest_});
    turn.reached(other.troubled_since + live_.timing.patience());  // advance() then looks for silent peers
  }
}

// A pod is linked to before it is a peer and after, so that its Patroni sees true positions throughout.
void Links::update(Turn& turn, Other& other, const Pod& pod) {
  if (other.name.empty()) other.troubled_since = turn.now;
  other.name = pod.name;
  other.version = pod.version;
  const bool back =
      (!std::exchange(other.ready, pod.ready) && pod.ready) || (pod.is_member() && !other.peer_since);
  other.peer_since = since(pod.is_member(), other.peer_since, turn.now);

  const auto advert = pod.ip.empty() || pod.finished ? std::nullopt : advert_of(pod);
  if (other.link != 0 && (!advert || other.target != std::pair(pod.ip, *advert))) {
    other.await_verdict(turn.now);
    other.connected = false;
    turn.ask(act::DropLink{std::exchange(other.link, 0)});
  }
  if (other.link == 0 && advert) {
    other.link = ++last_id_;
    other.target = {pod.ip, *advert};
    turn.ask(act::DialLink{other.link, pod.ip, *advert});
  } else if (back) {
    heard_from(turn, pod.uid);
  }
}

void Links::follow_mirror(Turn& turn) {
  const auto& members = mirror_.members();
  const auto changed = members.changed_since(std::exchange(generation_, members.generation()));
  std::erase_if(others_, [&](const auto& entry) {
    if (!changed(entry.second.name)) return false;
    const auto* pod = members.find(entry.second.name);
    const bool gone = pod == nullptr || pod->uid != entry.first;
    if (gone && entry.second.link != 0) turn.ask(act::DropLink{entry.second.link});
    return gone;
  });
  for (const auto& [name, pod] : members.pods()) {
    if (!changed(name) || name == mirror_.self().name) continue;
    if (!pod.status && !pod.hush_annotations.contains("peer") && !others_.contains(pod.uid)) continue;
    auto& other = others_[pod.uid];
    const bool written = other.version != pod.version;
    if (written) update(turn, other, pod);
    // An offer that has only expired is no sign of life.
    const auto hash = std::hash<std::string_view>()(members.shown_status(pod));
    if (std::exchange(other.status_hash, hash) != hash && (written || members.overlaid(name)))
      other.status_changed = turn.now;
  }
}

void Links::advance(Turn& turn) {
  if (generation_ != mirror_.members().generation()) follow_mirror(turn);
  for (auto& [uid, other] : others_) {
    const auto trouble = other.trouble();
    // A link to a host that has gone looks connected for a while, and only gives no answer.
    const bool silent = trouble && trouble != Reason::peer_refused &&
                        (!other.connected || turn.reached(other.troubled_since + live_.timing.patience()));
    const bool absent = other.peer_since && !other.ready && silent &&
                        turn.reached(other.status_changed + 3 * live_.timing.loop_wait);
    if (std::exchange(other.absent, absent) == absent) continue;
    turn.ask(
        act::Log{log::Level::info,
                 other.name + (absent ? " is absent, and is not waited for: its pod is not Ready, its agent "
                                        "cannot be reached, and its status has stopped changing"
                                      : " is no longer absent")});
  }
}

std::optional<Obstacle> Links::obstacle(Turn& turn, Duration waited) const {
  for (const auto& [uid, other] : others_) {
    const auto trouble = other.trouble();
    if (!other.peer_since || other.absent || !trouble) continue;
    if (other.link == 0 || turn.reached(std::max(*other.peer_since, other.troubled_since) + waited))
      return Obstacle{*trouble, other.name, other.verdict ? name(*other.verdict) : ""};
  }
  return std::nullopt;
}

std::string Links::unreachable_peer() const {
  for (const auto& [uid, other] : others_) {
    if (other.peer_since && !other.absent && other.link != 0 && !other.connected) return other.name;
  }
  return {};
}

std::string Links::detail(const Obstacle& obstacle) const {
  for (const auto& [uid, other] : others_) {
    if (other.name == obstacle.peer && !other.connected) return other.failure;
  }
  return {};
}

std::vector<Links::Peer> Links::peers() const {
  std::vector<Peer> peers;
  for (const auto& [uid, other] : others_) {
    if (!other.peer_since) continue;
    const bool refuses = other.trouble() == Reason::peer_refused;
    peers.push_back({other.name, other.connected, other.absent, refuses ? other.verdict : std::nullopt});
  }
  return peers;
}

}  // namespace hush::machines
