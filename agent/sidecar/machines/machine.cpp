#include "sidecar/machines/machine.hpp"

namespace hush::machines {

void Turn::ask(Action action) {
  actions.push_back(std::move(action));
}

Machine::Machine(Pod own, const Live& live, Instant now)
    : mirror(std::move(own), live),
      feed(mirror, live),
      witness(mirror, feed, live, now),
      links(mirror, live),
      receiver(mirror, witness, links, live),
      absorber(mirror, witness, links, live, now) {}

void Machine::advance(Turn& turn) {
  mirror.advance(turn);
  feed.advance(turn);
  absorber.notice_foreign_writes(turn);
  witness.advance(turn);
  receiver.advance(turn);
  links.advance(turn);
  absorber.advance(turn);
  // The others may have raised doubts, or begun to wait for a peer.
  links.advance(turn);
  mirror.advance(turn);
}

}  // namespace hush::machines
