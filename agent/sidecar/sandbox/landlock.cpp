#include "sidecar/sandbox/landlock.hpp"

#include <algorithm>
#include <cstdint>

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.hpp"

namespace hush::sandbox {
namespace {

namespace fs = std::filesystem;

// From versions of Landlock that are newer than Debian 12's headers.
constexpr std::uint64_t kTruncate = 1U << 14;
constexpr std::uint64_t kScopeSignals = 1U << 1;
struct Ruleset {
  std::uint64_t handled_files = 0;
  std::uint64_t handled_network = 0;
  std::uint64_t scoped = 0;
};

constexpr std::uint64_t kRead = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
constexpr std::uint64_t kWrite = kRead | kTruncate | LANDLOCK_ACCESS_FS_WRITE_FILE |
                                 LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE |
                                 LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG |
                                 LANDLOCK_ACCESS_FS_MAKE_SOCK | LANDLOCK_ACCESS_FS_MAKE_SYM;
constexpr std::uint64_t kOnFiles = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | kTruncate;

unsigned version_in_force = 0;

Ruleset ruleset_for(long version) {
  return {.handled_files = (LANDLOCK_ACCESS_FS_MAKE_SYM * 2 - 1) | (version >= 3 ? kTruncate : 0),
          .scoped = version >= 6 ? kScopeSignals : 0};
}

bool allow(const os::Descriptor& ruleset, const fs::path& path, std::uint64_t rights) {
  os::Descriptor opened(::open(path.c_str(), O_PATH | O_CLOEXEC));
  if (!opened) return true;
  std::error_code unknown;
  const landlock_path_beneath_attr rule{
      .allowed_access = fs::is_directory(path, unknown) ? rights : rights & kOnFiles,
      .parent_fd = opened.get()};
  // A rule holds for an inode, and /proc makes a new one for a folder that nobody has open.
  if (path == "/proc/self") opened.release();
  return ::syscall(SYS_landlock_add_rule, ruleset.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
}

// Returns the version that is then in force, or 0.
unsigned enforce(const Access& access) {
  const long version = ::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  if (version < 1) return 0;
  const Ruleset handled = ruleset_for(version);
  const os::Descriptor ruleset(
      static_cast<int>(::syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0)));
  const auto allow_all = [&](const std::vector<fs::path>& paths, std::uint64_t rights) {
    return std::ranges::all_of(
        paths, [&](const fs::path& path) { return allow(ruleset, path, rights & handled.handled_files); });
  };
  const bool enforced = ruleset && allow_all(access.readable, kRead) && allow_all(access.writable, kWrite) &&
                        allow_all(access.prunable, LANDLOCK_ACCESS_FS_REMOVE_DIR) &&
                        ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                        ::syscall(SYS_landlock_restrict_self, ruleset.get(), 0) == 0;
  return enforced ? static_cast<unsigned>(version) : 0;
}

std::ptrdiff_t count_openable(const Access& access) {
  const auto opens = [](const fs::path& path) {
    return bool(os::Descriptor(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)));
  };
  return std::ranges::count_if(access.readable, opens) + std::ranges::count_if(access.writable, opens);
}

// Confinement cannot be undone, and a seccomp profile may kill a process for asking. So a child goes first.
bool is_harmless(const Access& access) {
  const pid_t child = ::fork();
  if (child == 0) {
    const auto before = count_openable(access);
    ::_exit(enforce(access) > 0 && count_openable(access) == before ? 0 : 1);
  }
  int status = -1;
  return child > 0 && TEMP_FAILURE_RETRY(::waitpid(child, &status, 0)) == child && status == 0;
}

}  // namespace

void confine(const Access& access) {
  if (is_harmless(access)) version_in_force = std::max(version_in_force, enforce(access));
}

unsigned landlock_abi() {
  return version_in_force;
}

}  // namespace hush::sandbox
