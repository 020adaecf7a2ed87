#pragma once

#include <map>
#include <memory>
#include <optional>

#include "sidecar/mirror/mirror.hpp"
#include "sidecar/peers/link.hpp"
#include "sidecar/rules/settings.hpp"

namespace hush::peers {

// The sending half of the exchange: a link to every other agent in the mirror.
class Links {
 public:
  Links(Executor executor, mirror::Mirror& mirror, const rules::Live& live, net::TlsContext tls);

  Task<> run();

  // Offers `status`, which extends `annotation`, to every peer. Nothing once all have confirmed it.
  Task<std::optional<rules::Obstacle>> offer(std::string annotation, std::string status, Instant deadline);

  // Has the peers go back to the annotation, once they hold version `from` of the pod.
  void withdraw(rules::ResourceVersion from);

  // A peer that has been failing to confirm for too long to be waited for.
  std::optional<rules::Obstacle> known_obstacle() const;
  // What the operating system or TLS said about that peer, if its link is down.
  std::string detail(const rules::Obstacle& obstacle) const;

  // That pod's agent has just connected to this one, so it is up.
  void heard_from(const std::string& uid);

  // Each peer, and whether its link is connected.
  std::vector<std::pair<std::string, bool>> states() const;

 private:
  struct Other {
    std::string name;
    rules::ResourceVersion version;
    std::optional<Instant> peer_since;  // nothing while it is no peer
    std::shared_ptr<Link> link;
  };

  void follow_mirror();
  void update(Other& other, const rules::Pod& pod);
  void send();
  std::optional<rules::Obstacle> obstacle_since(Instant limit) const;

  Executor executor_;
  mirror::Mirror& mirror_;
  const rules::Live& live_;
  net::TlsContext tls_;
  std::map<std::string, Other> others_;  // by pod UID
  peer::v1::Update latest_;
  net::Signal answered_;
};

}  // namespace hush::peers
