#include "sidecar/peers/links.hpp"

#include "net/certificates.hpp"
#include "sidecar/peers/advert.hpp"
#include "sidecar/peers/frames.hpp"

namespace hush::peers {

Links::Links(Executor executor, mirror::Mirror& mirror, const rules::Live& live, net::TlsContext tls)
    : executor_(std::move(executor)), mirror_(mirror), live_(live), tls_(std::move(tls)) {
  latest_.set_protocol_version(kProtocolVersion);
  latest_.set_pod_uid(mirror_.self().uid);
  // What an earlier worker offered is not known here. Patroni will send its status again.
  latest_.mutable_withdrawal();
}

// A pod is linked to before it is a peer and after, so that its Patroni sees true positions throughout.
void Links::update(Other& other, const rules::Pod& pod) {
  other.name = pod.name;
  other.version = pod.version;
  if (!pod.is_member()) {
    other.peer_since.reset();
  } else if (!other.peer_since) {
    other.peer_since = Clock::now();
    if (other.link) other.link->redial();
  }

  std::optional<Link::Target> target;
  if (const auto advert = advert_of(pod); advert && net::is_ip(pod.ip) && !pod.finished) {
    target = {pod.name, {pod.ip, advert->port}, advert->fingerprint};
  }
  if (other.link && other.link->target() != target) std::exchange(other.link, nullptr)->stop();
  if (!other.link && target) {
    other.link = std::make_shared<Link>(*target, tls_, answered_);
    other.link->send(latest_);
    other.link->start(executor_);
  }
}

void Links::follow_mirror() {
  const auto& members = mirror_.members();
  std::erase_if(others_, [&](const auto& entry) {
    const auto* pod = members.find(entry.second.name);
    const bool gone = pod == nullptr || pod->uid != entry.first;
    if (gone && entry.second.link) entry.second.link->stop();
    return gone;
  });
  for (const auto& [name, pod] : members.pods()) {
    if (name == mirror_.self().name) continue;
    if (auto& other = others_[pod.uid]; other.version != pod.version) update(other, pod);
  }
}

Task<> Links::run() {
  for (;;) {
    follow_mirror();
    answered_.notify();
    co_await mirror_.changed().wait();
  }
}

std::optional<rules::Obstacle> Links::obstacle_since(Instant limit) const {
  for (const auto& [uid, other] : others_) {
    if (!other.peer_since) continue;
    if (!other.link) return rules::Obstacle{rules::Reason::peer_no_agent, other.name};
    const auto trouble = other.link->trouble();
    if (trouble && std::max(*other.peer_since, other.link->troubled_since()) <= limit)
      return rules::Obstacle{*trouble, other.name};
  }
  return std::nullopt;
}

std::optional<rules::Obstacle> Links::known_obstacle() const {
  return obstacle_since(Clock::now() - live_.timing.patience());
}

void Links::send() {
  for (const auto& [uid, other] : others_) {
    if (other.link) other.link->send(latest_);
  }
}

Task<std::optional<rules::Obstacle>> Links::offer(std::string annotation, std::string status,
                                                  Instant deadline) {
  follow_mirror();
  if (auto obstacle = known_obstacle()) co_return obstacle;

  latest_.mutable_offer()->set_annotation_hash(net::sha256(annotation));
  latest_.mutable_offer()->set_status(std::move(status));
  send();
  const std::function<bool()> confirmed = [this] {
    follow_mirror();
    return !obstacle_since(Instant::max());
  };
  co_await answered_.wait_until(confirmed, deadline);
  co_return obstacle_since(Instant::max());
}

void Links::withdraw(rules::ResourceVersion from) {
  if (latest_.has_withdrawal()) return;
  latest_.mutable_withdrawal()->set_from_resource_version(from.number);
  send();
}

std::string Links::detail(const rules::Obstacle& obstacle) const {
  for (const auto& [uid, other] : others_) {
    if (other.name == obstacle.peer && other.link && !other.link->connected())
      return other.link->last_failure();
  }
  return {};
}

void Links::heard_from(const std::string& uid) {
  if (const auto other = others_.find(uid); other != others_.end() && other->second.link)
    other->second.link->redial();
}

std::vector<std::pair<std::string, bool>> Links::states() const {
  std::vector<std::pair<std::string, bool>> states;
  for (const auto& [uid, other] : others_) {
    if (other.peer_since) states.emplace_back(other.name, other.link && other.link->connected());
  }
  return states;
}

}  // namespace hush::peers
