#pragma once

#include <map>
#include <optional>
#include <string>

#include "sidecar/machines/bypass_detector.hpp"
#include "sidecar/machines/links.hpp"

namespace hush::machines {

// Time for a handshake and a first update, and for the mirror to learn of a new agent's key.
inline constexpr Duration kIntroduction = 3s;

// The receiving half of the exchange: lays other members' offers over the mirror, and says whether this
// member's Patroni will see them. A verdict is given again whenever it changes.
class Receiver {
 public:
  Receiver(Mirror& mirror, const BypassDetector& bypass, Links& links, const Live& live)
      : mirror_(mirror), bypass_(bypass), links_(links), live_(live) {}

  // `fingerprint` is of the key that the other side holds. Nothing is to be read from it before an
  // act::Admit.
  void connected(Turn& turn, Id sender, std::string fingerprint);
  void received(Id sender, Update update);
  // The sender's last offer stays on show, as its last annotation would.
  void closed(Id sender) { senders_.erase(sender); }

  void advance(Turn& turn);

 private:
  struct Sender {
    std::string fingerprint;
    std::optional<Instant> unknown_since;  // until an update has named the pod that has this key
    bool admitted = false;
    std::string name;  // of its pod, once the mirror has vouched for it
    std::optional<Update> update;
    bool applied = false;
    std::optional<Verdict> verdict;  // as sent
    Instant verdict_since;
    bool doubted = false;
  };

  void admit_announced(Turn& turn);
  const Pod* identify(Turn& turn, Id id, Sender& sender);
  Verdict judge(Turn& turn, Id id, Sender& sender);
  bool outdated(Id id, const Sender& sender) const;
  void expire_offers(Turn& turn);

  Mirror& mirror_;
  const BypassDetector& bypass_;
  Links& links_;
  const Live& live_;
  std::map<Id, Sender> senders_;
  std::map<std::string, Id> newest_;               // link from each pod, by its name
  std::map<std::string, Instant> unlinked_since_;  // pods whose offer is on show without a link
  std::optional<Instant> switched_off_;
  std::uint64_t generation_ = 0;  // of the mirror, when the senders were last judged
};

}  // namespace hush::machines
