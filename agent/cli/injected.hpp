#pragma once

#include "cli/command.hpp"

namespace hush::cli {

// Gives a sidecar's command the flag --injected, which stands for all that is the same in every injected
// pod. None of that is in the pod's spec, so a release can change it without a new pod.
Command with_injected_flag(Command command);

}  // namespace hush::cli
