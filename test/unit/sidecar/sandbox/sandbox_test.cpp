#include <array>
#include <csignal>
#include <functional>

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netdb.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.hpp"
#include "sidecar/sandbox/access.hpp"
#include "support/folder.hpp"

namespace hush::sandbox {
namespace {

namespace fs = std::filesystem;

// As in the sidecars' containers. With CAP_PERFMON, root reads any process's environment.
void drop_capabilities() {
  const __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  const std::array<__user_cap_data_struct, 2> none{};
  ASSERT_EQ(::syscall(SYS_capset, &header, none.data()), 0);
}

// Confinement lasts, so each test has a process of its own. `meanwhile` runs outside, once it is confined.
void confined_to(
    const Access& access, const std::function<void()>& checks, const std::function<void()>& meanwhile = [] {},
    const std::function<void()>& before = [] {}) {
  const pid_t child = ::fork();
  if (child == 0) {
    drop_capabilities();
    before();
    confine(access);
    ::raise(SIGSTOP);
    checks();
    std::fflush(stdout);
    ::_exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = 0;
  ::waitpid(child, &status, WUNTRACED);
  ASSERT_TRUE(WIFSTOPPED(status)) << "the process did not outlive its confinement";
  meanwhile();
  ::kill(child, SIGCONT);
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

bool reads(const fs::path& file) {
  return os::read_file(file).has_value();
}

bool writes(const fs::path& file) {
  return os::replace_file(file, "text", 0600).has_value();
}

// Gives a volume new contents, as the kubelet does.
void publish(const test::Folder& volume, const std::string& version) {
  fs::create_directories(volume.path / (".." + version) / "tls");
  volume.write(".." + version + "/tls/key", version);
  ASSERT_TRUE(os::replace_symlink(volume.path / "..data", ".." + version));
  ASSERT_TRUE(os::replace_symlink(volume.path / "tls", "..data/tls"));
}

// As a seccomp profile that does not know Landlock.
void answer_landlock_with(unsigned action) {
  std::array<sock_filter, 4> program{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_landlock_create_ruleset, 0, 1),
                                      BPF_STMT(BPF_RET | BPF_K, action),
                                      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog filter{program.size(), program.data()};
  ASSERT_EQ(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), 0);
  ASSERT_EQ(::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
}

struct Landlock : testing::Test {
  Landlock() { other.write("secret", "text"); }
  test::Folder state, trust, volume, other;
};

TEST_F(Landlock, LeavesAWorkerItsOwnFolderAndItsFiles) {
  volume.write("token", "text");
  confined_to(for_worker(state.path, {volume.path / "token"}), [&] {
    EXPECT_GT(landlock_abi(), 0U);
    EXPECT_TRUE(writes(state.path / "selector"));
    EXPECT_TRUE(reads(volume.path / "token"));
    EXPECT_TRUE(reads("/proc/self/stat"));
    EXPECT_FALSE(writes(volume.path / "token"));
    EXPECT_FALSE(reads(other.path / "secret"));
    EXPECT_FALSE(reads(fmt::format("/proc/{}/cmdline", ::getppid())));
    EXPECT_EQ(::execl("/bin/false", "false", nullptr), -1);
  });
}

TEST_F(Landlock, KeepsTheTrustDirFromTheWorker) {
  const auto worker = for_worker(state.path, {});
  confined_to(for_supervisor(worker, trust.path), [&] {
    EXPECT_TRUE(os::replace_symlink(trust.path / "token", volume.path / "token"));
    EXPECT_FALSE(reads(fmt::format("/proc/{}/environ", ::getppid())));
    confine(worker);
    EXPECT_FALSE(os::replace_symlink(trust.path / "token", other.path / "secret"));
    EXPECT_TRUE(writes(state.path / "selector"));
  });
}

TEST_F(Landlock, LetsAVolumeBeUpdated) {
  publish(volume, "old");
  confined_to(
      for_worker(state.path, {volume.path / "tls/key"}), [&] { EXPECT_EQ(volume.read("tls/key"), "new"); },
      [&] { publish(volume, "new"); });
}

TEST_F(Landlock, LetsAFileBeReplacedOrComeLater) {
  volume.write("key", "old");
  confined_to(
      for_worker(state.path, {volume.path / "key", trust.path / "later/key"}),
      [&] {
        EXPECT_EQ(volume.read("key"), "text");
        EXPECT_EQ(trust.read("later/key"), "text");
      },
      [&] {
        fs::create_directory(trust.path / "later");
        EXPECT_TRUE(writes(volume.path / "key") && writes(trust.path / "later/key"));
      });
}

TEST_F(Landlock, DoesNotOpenAllForAFileInTheRootFolder) {
  confined_to(for_worker(state.path, {"/no-such-folder/key"}),
              [&] { EXPECT_FALSE(reads(other.path / "secret")); });
}

TEST_F(Landlock, LetsTheSpareResolveNames) {
  confined_to(for_spare(state.path), [] {
    addrinfo* found = nullptr;
    ASSERT_EQ(::getaddrinfo("localhost", "443", nullptr, &found), 0);
    ::freeaddrinfo(found);
  });
}

TEST_F(Landlock, IsLeftOutWhereItIsRefusedOrFatal) {
  for (const unsigned action :
       {SECCOMP_RET_ERRNO | ENOSYS, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_KILL_PROCESS}) {
    confined_to(
        for_spare(state.path),
        [&] {
          EXPECT_EQ(landlock_abi(), 0U);
          EXPECT_TRUE(reads(other.path / "secret"));
        },
        [] {}, [&] { answer_landlock_with(action); });
  }
}

}  // namespace
}  // namespace hush::sandbox
