#include "sidecar/supervisor/child.hpp"

#include <array>
#include <csignal>
#include <cstring>
#include <set>

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.hpp"

namespace hush::supervisor {
namespace {

constexpr Duration kTimeToFirstPulse = 5s;

// A relayed connection that the worker held on to would stay open after the supervisor had cut it.
void close_all_but(const std::set<int>& kept) {
  std::vector<int> open;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", unreadable)) {
    open.push_back(parse_integer<int>(entry.path().filename().native()).value_or(-1));
  }
  constexpr int kMoreThanTheSupervisorOpens = 1024;
  for (int descriptor = 0; unreadable && descriptor < kMoreThanTheSupervisorOpens; ++descriptor)
    open.push_back(descriptor);
  for (const int descriptor : open) {
    if (descriptor > STDERR_FILENO && !kept.contains(descriptor)) ::close(descriptor);
  }
}

[[noreturn]] void become_worker(pid_t supervisor, const worker::AgentConfig& config,
                                worker::Inheritance inheritance) {
  // The supervisor alone decides when the agent stops, and no worker outlives it.
  std::signal(SIGTERM, SIG_IGN);
  std::signal(SIGINT, SIG_IGN);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != supervisor) ::_exit(1);
  close_all_but(
      {inheritance.pulse.get(), inheritance.gate.get(), inheritance.peers.get(), inheritance.metrics.get()});
  worker::run(config, std::move(inheritance));
}

}  // namespace

Result<Child> Child::fork(const Executor& executor, const worker::AgentConfig& config,
                          worker::Inheritance inheritance) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return os::errno_error("cannot start a worker");
  }
  os::Descriptor own_end(ends[0]);
  inheritance.pulse = os::Descriptor(ends[1]);
  const auto supervisor = ::getpid();
  const auto pid = ::fork();
  if (pid < 0) return os::errno_error("cannot start a worker");
  if (pid == 0) become_worker(supervisor, config, std::move(inheritance));
  return Child(pid, net::Stream(executor, std::move(own_end)));
}

Task<bool> Child::listen(const std::function<void(const worker::Pulse&)>& on_pulse) {
  auto deadline = Clock::now() + kTimeToFirstPulse;
  try {
    for (std::string datagram;; datagram.clear()) {
      pulses_.expire_at(deadline);
      const bool open = co_await pulses_.read_into(datagram);
      if (!open || datagram.size() != sizeof(worker::Pulse)) co_return false;
      worker::Pulse pulse;
      std::memcpy(&pulse, datagram.data(), sizeof pulse);
      deadline = Clock::now() + pulse.timing.longest_silence();
      on_pulse(pulse);
    }
  } catch (const Failure&) {
    co_return Clock::now() >= deadline;
  }
}

void Child::kill() const {
  ::kill(pid_, SIGKILL);
}

Task<std::string> Child::reap() const {
  int status = 0;
  while (::waitpid(pid_, &status, WNOHANG) == 0) co_await net::sleep(5ms);
  co_return WIFSIGNALED(status) ? "was ended by signal " + std::to_string(WTERMSIG(status))
                                : "exited with status " + std::to_string(WEXITSTATUS(status));
}

}  // namespace hush::supervisor
