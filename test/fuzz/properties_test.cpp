#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "base/files.hpp"
#include "targets.hpp"

namespace hush::fuzz {
namespace {

// A few edits, each of which puts some of the seed, or any byte, in place of a short stretch.
std::string edited(const std::string& seed) {
  const auto below = [](std::size_t limit) {
    return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::size_t>(0, limit));
  };
  auto text = seed;
  for (auto edits = below(4); edits > 0; --edits) {
    const auto insert = below(2) == 0 ? seed.substr(below(seed.size()), below(12))
                                      : std::string(1, static_cast<char>(below(256)));
    text.replace(below(text.size() + 1), below(4), insert);
  }
  return text;
}

class Parser : public testing::TestWithParam<std::pair<const std::string, Target>> {};

TEST_P(Parser, KeepsItsRulesOnEditedInput) {
  const auto seed = os::read_file(HUSH_FUZZ_SEEDS "/" + GetParam().first);
  ASSERT_TRUE(seed) << seed.error().message;
  EXPECT_TRUE(rc::check([&] { GetParam().second(edited(*seed)); }));
}

INSTANTIATE_TEST_SUITE_P(Every, Parser, testing::ValuesIn(targets()),
                         [](const auto& test) { return test.param.first; });

}  // namespace
}  // namespace hush::fuzz
