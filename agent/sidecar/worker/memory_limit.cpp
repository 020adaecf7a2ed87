#include "sidecar/worker/memory_limit.hpp"

#include <array>
#include <cerrno>
#include <csignal>
#include <ctime>

#include <fcntl.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/text.hpp"

namespace hush::worker {
namespace {

// Growing takes CPU time, so a timer on that costs an idle worker nothing, and fires in the middle of one
// large parse. RLIMIT_DATA would also count what the JSON parser reserves and never touches.
constexpr Duration kCheckEvery = 2ms;

// For the signal handler.
int statm = -1;
std::uint64_t most_pages = 0;

void check_memory(int /*signal*/) {
  const int saved = errno;
  std::array<char, 128> text{};
  std::array<std::uint64_t, 3> pages{};  // all, resident, resident and backed by a file
  const auto count = ::pread(statm, text.data(), text.size(), 0);
  for (std::size_t i = 0, field = 0; static_cast<ssize_t>(i) < count && field < pages.size(); ++i) {
    if (text[i] == ' ') {
      ++field;
    } else {
      pages[field] = pages[field] * 10 + static_cast<std::uint64_t>(text[i] - '0');
    }
  }
  if (pages[1] > pages[2] + most_pages) ::_exit(kOutOfMemoryStatus);
  errno = saved;
}

}  // namespace

std::optional<Bytes> default_memory_limit(const std::filesystem::path& cgroup) {
  constexpr std::uint64_t kNoLimitInVersion1 = std::uint64_t{1} << 62;
  for (const auto* file : {"memory.max", "memory/memory.limit_in_bytes"}) {
    const auto text = os::read_file(cgroup / file).value_or("");
    const auto limit = parse_integer<std::uint64_t>(trim(text));
    if (limit && *limit < kNoLimitInVersion1) return Bytes{*limit / 4 * 3};
  }
  return std::nullopt;
}

Result<> limit_memory(Bytes limit) {
  statm = ::open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  most_pages = limit.count / static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  struct sigaction action{};
  action.sa_handler = check_memory;
  action.sa_flags = SA_RESTART;
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGXCPU;
  timer_t timer{};
  const timespec period{.tv_nsec = kCheckEvery / 1ns};
  const itimerspec again_and_again{period, period};
  if (statm < 0 || ::sigaction(SIGXCPU, &action, nullptr) != 0 ||
      ::timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) != 0 ||
      ::timer_settime(timer, 0, &again_and_again, nullptr) != 0) {
    return os::errno_error("cannot limit the worker's memory");
  }
  return {};
}

}  // namespace hush::worker
