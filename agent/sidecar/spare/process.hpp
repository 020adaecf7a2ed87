#pragma once

#include "net/task.hpp"

namespace hush::spare {

// Keeps signals that are meant for Patroni from ending this process, and lets it hold as many connections as
// its container may. `name` is for ps and pkill, and must not contain "patroni".
void prepare_process(const char* name);

// At SIGTERM, runs `leave` and then calls `stop`. A second signal stops at once.
Task<> stop_on_signal(std::function<Task<>()> leave, std::function<void()> stop);

// Has the kernel send this process SIGCONT whenever its event loop has stood still for the longest
// silence. A stopped process would otherwise leave Patroni with a socket that accepts and never answers.
Task<> thaw_when_stopped(std::function<Duration()> longest_silence);

}  // namespace hush::spare
