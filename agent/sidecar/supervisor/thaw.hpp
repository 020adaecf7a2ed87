#pragma once

#include "net/task.hpp"
#include "sidecar/rules/timing.hpp"

namespace hush::supervisor {

// Has the kernel send this process SIGCONT whenever its event loop has stood still for `timing`'s longest
// silence. A stopped supervisor would otherwise leave Patroni with a socket that accepts and never answers.
Task<> thaw_when_stopped(const rules::Timing& timing);

}  // namespace hush::supervisor
