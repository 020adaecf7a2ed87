#pragma once

#include "sidecar/machines/absorber.hpp"
#include "sidecar/machines/bypass_detector.hpp"
#include "sidecar/machines/feed.hpp"
#include "sidecar/machines/links.hpp"
#include "sidecar/machines/mirror.hpp"
#include "sidecar/machines/receiver.hpp"

namespace hush::machines {

// All of an agent's decisions about pods, patches and peers. Make a Turn, give it to one part with the event,
// call advance(), and carry out the turn's actions. The worker and the simulation do just that.
class Machine {
 public:
  Machine(Pod own, const Live& live, Instant now);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  // Draws the consequences of the event, and of the time.
  void advance(Turn& turn);

  // Each machine owns its state, and depends only on those declared before it, which its constructor is
  // given. It reads them, or asks them for a change that they make at once. So advance() runs each once, in
  // this order.
  Mirror mirror;
  Feed feed;
  BypassDetector bypass;
  Links links;
  Receiver receiver;
  Absorber absorber;

 private:
  std::uint64_t generation_ = 0;  // of the mirror's content, at the end of the last turn
};

}  // namespace hush::machines
