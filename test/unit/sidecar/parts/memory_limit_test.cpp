#include "sidecar/worker/memory_limit.hpp"

#include <cstring>

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/folder.hpp"

namespace hush::worker {
namespace {

constexpr std::uint64_t kMiB = 1 << 20;

TEST(MemoryLimit, IsThreeQuartersOfTheCgroups) {
  const test::Folder cgroup;
  EXPECT_FALSE(default_memory_limit(cgroup.path));
  cgroup.write("memory.max", "max\n");
  EXPECT_FALSE(default_memory_limit(cgroup.path));

  std::filesystem::create_directory(cgroup.path / "memory");
  cgroup.write("memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_FALSE(default_memory_limit(cgroup.path));
  cgroup.write("memory/memory.limit_in_bytes", "67108864\n");
  EXPECT_EQ(default_memory_limit(cgroup.path).value_or(Bytes{}).count, 48 * kMiB);
  cgroup.write("memory.max", "134217728\n");
  EXPECT_EQ(default_memory_limit(cgroup.path).value_or(Bytes{}).count, 96 * kMiB);
}

// Reserves 1 GiB under a limit of 256 MiB.
[[noreturn]] void touch(std::uint64_t size) {
  if (!limit_memory({256 * kMiB})) ::_exit(1);
  auto* memory = ::mmap(nullptr, 1024 * kMiB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  std::memset(memory, 1, size);
  ::_exit(0);
}

TEST(MemoryLimitDeathTest, CountsWhatIsTouchedAndStrikesWithinOneCall) {
  EXPECT_EXIT(touch(64 * kMiB), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(touch(1024 * kMiB), testing::ExitedWithCode(kOutOfMemoryStatus), "");
}

}  // namespace
}  // namespace hush::worker
