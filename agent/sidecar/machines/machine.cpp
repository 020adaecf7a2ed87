#include "sidecar/machines/machine.hpp"

#include <utility>

namespace hush::machines {

void Turn::ask(Action action) {
  actions.push_back(std::move(action));
}

Machine::Machine(Pod own, const Live& live, Instant now)
    : mirror(std::move(own), live),
      feed(mirror, live),
      bypass(mirror, feed, live, now),
      links(mirror, live),
      receiver(mirror, bypass, links, live),
      absorber(mirror, bypass, links, live, now) {}

void Machine::advance(Turn& turn) {
  mirror.advance(turn);
  feed.advance(turn);
  bypass.advance(turn);
  links.advance(turn);
  receiver.advance(turn);
  absorber.advance(turn);
  const auto generation = mirror.members().generation();
  if (std::exchange(generation_, generation) != generation) turn.changed = true;
}

}  // namespace hush::machines
