#pragma once

#include "core/timing.hpp"
#include "net/task.hpp"

namespace hush::supervisor {

// Has the kernel send this process SIGCONT whenever its event loop has stood still for `timing`'s longest
// silence. A stopped supervisor would otherwise leave Patroni with a socket that accepts and never answers.
Task<> thaw_when_stopped(const core::Timing& timing);

}  // namespace hush::supervisor
