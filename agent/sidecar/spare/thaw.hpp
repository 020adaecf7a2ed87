#pragma once

#include "net/task.hpp"

namespace hush::spare {

// Has the kernel send this process SIGCONT whenever its event loop has stood still for the longest
// silence. A stopped process would otherwise leave Patroni with a socket that accepts and never answers.
Task<> thaw_when_stopped(std::function<Duration()> longest_silence);

}  // namespace hush::spare
