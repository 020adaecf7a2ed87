#pragma once

#include "sidecar/rules/absorber.hpp"
#include "sidecar/rules/feed.hpp"
#include "sidecar/rules/links.hpp"
#include "sidecar/rules/mirror.hpp"
#include "sidecar/rules/receiver.hpp"
#include "sidecar/rules/witness.hpp"

namespace hush::rules {

// All of an agent's decisions about pods, patches and peers. Make a Turn, give it to one part with the event,
// call advance(), and carry out the turn's actions. The worker and the simulation do just that.
struct Machine {
  Machine(Pod own, const Live& live, Instant now);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  // Draws the consequences of the event, and of the time.
  void advance(Turn& turn);

  Mirror mirror;
  Feed feed;
  Witness witness;
  Links links;
  Receiver receiver;
  Absorber absorber;
};

}  // namespace hush::rules
