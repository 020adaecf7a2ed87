#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "net/address.hpp"
#include "net/stream.hpp"

namespace hush::net {

// Connects to whichever of several addresses answers first. Each gets a short head start, and none is given
// up for the next, so a dead address costs little and a slow network is waited for.
class Race {
 public:
  struct Options {
    std::vector<Address> addresses;  // the best first; a name stands for all its IP addresses
    std::optional<Address> avoid;
    std::function<Task<>(Stream)> handshake;  // if any, it is part of each attempt
    std::optional<Stream> client;             // the race is given up when it hangs up
    Duration timeout = 2min;                  // as long as Linux itself tries to connect
  };
  struct Winner {
    Stream stream;    // it still expires at the end of the timeout
    Address address;  // as it was given
  };

  explicit Race(Options options);
  Race(const Race&) = delete;
  Race& operator=(const Race&) = delete;
  ~Race();

  // Runs until some address has accepted a TCP connection. Returns false if none will.
  Task<bool> reach();
  // Runs to the end. Throws Failure if no attempt succeeds.
  Task<Winner> finish();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace hush::net
