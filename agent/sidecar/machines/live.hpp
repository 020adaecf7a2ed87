#pragma once

#include <string_view>

#include "model/timing.hpp"
#include "settings/settings.hpp"

namespace hush::machines {

enum class Spare { none, up, down };  // `none` if the pod was given no spare

constexpr std::string_view name(Spare spare) {
  return spare == Spare::none ? "none" : spare == Spare::up ? "up" : "down";
}

// The values in force. The worker owns them, and its parts read them at each decision.
struct Live {
  settings::Settings settings;
  model::Timing timing;
  Spare spare = Spare::none;
  bool relayed = false;    // some of Patroni's connections are still with the supervisor or the spare
  bool in_path = true;     // the port is open, or a connection that it has accepted still is
  bool untrusted = false;  // Patroni rejects the gate's certificate
};

}  // namespace hush::machines
