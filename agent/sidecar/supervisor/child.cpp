#include "sidecar/supervisor/child.hpp"

#include <array>
#include <csignal>
#include <limits>
#include <set>

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sidecar/machines/pause_detector.hpp"
#include "sidecar/probe/postgres.hpp"
#include "sidecar/worker/memory_limit.hpp"

namespace hush::supervisor {
namespace {

constexpr Duration kTimeToFirstHeartbeat = 5s;

// Whatever the worker held on to would stay open after the supervisor had closed it.
void close_all_but(const std::set<int>& kept) {
  const auto close_from_to = [](int first, int last) {
    if (first > last || ::close_range(static_cast<unsigned>(first), static_cast<unsigned>(last), 0) == 0)
      return;
    // Linux before 5.9, or a seccomp profile that is as old.
    constexpr int kMoreThanTheSupervisorOpens = 4096;
    for (int number = first; number <= std::min(last, kMoreThanTheSupervisorOpens); ++number) ::close(number);
  };
  int first = STDERR_FILENO + 1;
  for (const int number : kept) {
    close_from_to(first, number - 1);
    first = std::max(first, number + 1);
  }
  close_from_to(first, std::numeric_limits<int>::max());
}

[[noreturn]] void become_worker(pid_t supervisor, const worker::AgentConfig& config,
                                worker::Inheritance inheritance) {
  // The supervisor alone decides when the agent stops, and no worker outlives it.
  std::signal(SIGTERM, SIG_IGN);
  std::signal(SIGINT, SIG_IGN);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::prctl(PR_SET_NAME, "hush-worker");
  if (::getppid() != supervisor) ::_exit(1);
  close_all_but({inheritance.supervisor.get(), inheritance.gate.get(), inheritance.peers.get(),
                 inheritance.metrics.get()});
  sandbox::confine(worker_access(config));
  worker::run(config, std::move(inheritance));
}

}  // namespace

sandbox::Access worker_access(const worker::AgentConfig& config) {
  const auto dsn = config.first_settings().postgres_dsn;
  auto files = dsn.empty() ? std::vector<std::filesystem::path>()
                           : probe::files_of(probe::parse_dsn(dsn).value_or(probe::Dsn()));
  files.insert(files.end(), {config.service_account_dir, config.service_account_dir / "token",
                             config.service_account_dir / "ca.crt", config.patroni.ca_file,
                             config.patroni.certificate_file, config.patroni.key_file});
  return sandbox::for_worker(config.state_dir, std::move(files));
}

Result<Child> Child::fork(const Executor& executor, const worker::AgentConfig& config,
                          worker::Inheritance inheritance) {
  // A container's first process inherits orphans, such as the child of a worker that died while confining
  // itself.
  while (::waitpid(-1, nullptr, WNOHANG) > 0) continue;
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return os::errno_error("cannot start a worker");
  }
  os::Descriptor own_end(ends[0]);
  inheritance.supervisor = os::Descriptor(ends[1]);
  const auto supervisor = ::getpid();
  const auto pid = ::fork();
  if (pid < 0) return os::errno_error("cannot start a worker");
  if (pid == 0) become_worker(supervisor, config, std::move(inheritance));
  return Child(pid, net::Channel(executor, std::move(own_end)));
}

Task<> Child::listen(std::function<void(const machines::WorkerHeartbeat&)> on_heartbeat,
                     net::AcceptObserver on_accept) {
  using Kind = net::Channel::Received::Kind;
  machines::PauseDetector pause;
  pause.heard(Clock::now(), kTimeToFirstHeartbeat);
  for (auto wake = Clock::now(); !hung_;) {
    auto received = co_await channel_.receive(wake);
    if (received.kind == Kind::end) break;
    if (received.text == worker::kAccepted) {
      on_accept(received.descriptor);
      connections_.add(std::move(received.descriptor));
      continue;
    }
    if (const auto heartbeat = worker::from_datagram<machines::WorkerHeartbeat>(received.text)) {
      pause.heard(Clock::now(), heartbeat->timing.longest_silence());
      well_ = heartbeat->health == machines::Health::well;
      connections_.prune();
      on_heartbeat(*heartbeat);
    }
    machines::Turn turn{Clock::now()};
    hung_ = pause.check(turn) >= machines::PauseDetector::State::silent;
    wake = turn.wake;
  }
}

void Child::tell(const machines::PortReport& port) {
  if (told_ != port && channel_.send(worker::to_datagram(port))) told_ = port;
}

void Child::kill() {
  ::kill(pid_, SIGKILL);
  connections_.cut_all();
}

Task<Child::End> Child::reap() const {
  using Ending = machines::Restarts::Ending;
  int status = 0;
  while (::waitpid(pid_, &status, WNOHANG) == 0) co_await net::sleep(5ms);
  if (hung_) co_return End{Ending::hung, "the worker stopped responding and was killed"};
  if (!well_) co_return End{Ending::crashed, "the worker was ended because of its fault"};
  if (WIFSIGNALED(status)) {
    co_return End{WTERMSIG(status) == SIGKILL ? Ending::killed : Ending::crashed,
                  "the worker was ended by signal " + std::to_string(WTERMSIG(status))};
  }
  if (WEXITSTATUS(status) == worker::kOutOfMemoryStatus)
    co_return End{Ending::out_of_memory, "the worker grew past its memory limit"};
  co_return End{Ending::crashed, "the worker exited with status " + std::to_string(WEXITSTATUS(status))};
}

}  // namespace hush::supervisor
