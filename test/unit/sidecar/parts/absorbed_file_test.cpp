#include "sidecar/worker/absorbed_file.hpp"

#include <gtest/gtest.h>

#include "support/folder.hpp"
#include "support/pods.hpp"

namespace hush::worker {
namespace {

machines::Claim at(std::uint64_t position) {
  return {test::status_at(position), machines::hash_of(test::status_at(1))};
}

class AbsorbedFileTest : public testing::Test {
 protected:
  std::optional<machines::Claim> inherited() const { return AbsorbedFile(state.path).held(); }

  const test::Folder state{"/dev/shm"};
  AbsorbedFile file{state.path};
};

TEST_F(AbsorbedFileTest, GivesTheNextWorkerTheLastStatusUntilThePodHasIt) {
  EXPECT_FALSE(inherited());
  ASSERT_TRUE(file.keep(at(5)));
  ASSERT_TRUE(file.keep(at(6)));
  EXPECT_EQ(inherited(), at(6));
  ASSERT_TRUE(AbsorbedFile(state.path).keep(std::nullopt));
  EXPECT_FALSE(inherited());
}

TEST_F(AbsorbedFileTest, IsIgnoredIfItIsCutShort) {
  ASSERT_TRUE(file.keep(at(5)));
  for (auto text = state.read("absorbed"); !text.empty();) {
    text.pop_back();
    state.write("absorbed", text);
    EXPECT_FALSE(inherited()) << text.size();
  }
}

TEST_F(AbsorbedFileTest, LeavesNoOlderStatusBehindAfterAFailure) {
  ASSERT_TRUE(file.keep(at(5)));
  std::filesystem::create_directory(state.path / ".absorbed.new");
  EXPECT_FALSE(file.keep(at(6)));
  EXPECT_FALSE(inherited());
}

// A write there would fail.
TEST_F(AbsorbedFileTest, IsNotTriedOnAnotherKindOfFileSystem) {
  EXPECT_TRUE(AbsorbedFile("/proc").keep(at(5)));
}

}  // namespace
}  // namespace hush::worker
