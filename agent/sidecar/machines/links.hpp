#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sidecar/machines/mirror.hpp"
#include "sidecar/machines/reason.hpp"

namespace hush::machines {

// The sending half of the exchange: tells every other agent in the mirror what to show for this member, and
// knows who has confirmed it.
class Links {
 public:
  struct Peer {
    std::string name;
    bool connected = false;
    bool absent = false;
    std::optional<Verdict> refusal;
  };

  Links(const Mirror& mirror, const Live& live);

  void connected(Turn& turn, Id link);
  void disconnected(Turn& turn, Id link, std::string cause);
  void answered(Turn& turn, Id link, std::uint64_t sequence, Verdict verdict);
  // That pod's agent has just connected to this one, so it is up.
  void heard_from(Turn& turn, const std::string& uid);
  // Sends the update to every peer, unless it is the latest already.
  void send(Turn& turn, StatusUpdate content);

  void advance(Turn& turn);

  // A peer that has not confirmed the latest update for at least `waited`. Absent ones do not count.
  std::optional<Obstacle> obstacle(Turn& turn, Duration waited) const;
  // A peer whose agent cannot be reached, whatever it would answer.
  std::string unreachable_peer() const;
  // What the operating system or TLS said about that peer, if its link is down.
  std::string detail(const Obstacle& obstacle) const;
  std::vector<Peer> peers() const;

 private:
  struct Other {
    std::string name;
    ResourceVersion version;
    bool ready = false;
    std::optional<Instant> peer_since;  // nothing while it is no peer
    std::size_t status_hash = 0;
    Instant status_changed;
    bool absent = false;

    Id link = 0;
    std::pair<std::string, Advert> target;
    bool connected = false;
    std::optional<Verdict> verdict;  // on the latest update, or a refusal that stands
    Instant troubled_since;
    std::string failure;

    std::optional<Reason> trouble() const;
    void await_verdict(Instant now);
  };

  Other* find(Id link);
  void follow_mirror(Turn& turn);
  void update(Turn& turn, Other& other, const Pod& pod);

  const Mirror& mirror_;
  const Live& live_;
  std::map<std::string, Other> others_;  // by pod UID
  std::uint64_t generation_ = 0;         // of the mirror, when it was last followed
  Update latest_;
  Id last_id_ = 0;
};

}  // namespace hush::machines
