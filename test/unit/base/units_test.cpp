#include "base/units.hpp"

#include <gmock/gmock.h>

#include "base/text.hpp"

namespace hush::machines {
namespace {

using testing::HasSubstr;

TEST(Units, SizesTakeBothSpellings) {
  const std::vector<std::pair<std::string, std::uint64_t>> cases{{"0", 0},
                                                                 {"4096", 4096},
                                                                 {"16Mi", 16 << 20},
                                                                 {"16MiB", 16 << 20},
                                                                 {"16MB", 16 << 20},
                                                                 {"16 MB", 16 << 20},
                                                                 {"16M", 16'000'000},
                                                                 {"512kB", 512 << 10},
                                                                 {"1.5Gi", 3U << 29},
                                                                 {" 1k\r\n", 1000}};
  for (const auto& [text, count] : cases) {
    const auto size = parse_size(text);
    ASSERT_TRUE(size) << text;
    EXPECT_EQ(size->count, count) << text;
  }
}

TEST(Units, ABadSizeIsNamedWithTheAcceptedForms) {
  for (const auto* text : {"", "MB", "-1", "16m", "16mb", "1.2.3", "1Mi1Ki", "nan", "1e3", "99999999999Ti"}) {
    const auto size = parse_size(text);
    ASSERT_FALSE(size) << text;
    EXPECT_THAT(size.error().message, testing::AllOf(HasSubstr(text), HasSubstr("16MiB")));
  }
}

TEST(Units, DurationsTakeBothSpellings) {
  const std::vector<std::pair<std::string, Duration>> cases{
      {"0", 0s},       {"250ms", 250ms}, {"90s", 90s},     {"2m", 2min}, {"2min", 2min},
      {"2 min", 2min}, {"1h30m", 90min}, {"1.5s", 1500ms}, {"1d", 24h}};
  for (const auto& [text, expected] : cases) {
    const auto duration = parse_duration(text);
    ASSERT_TRUE(duration) << text;
    EXPECT_EQ(*duration, expected) << text;
  }
}

TEST(Units, ADurationNeedsItsUnit) {
  for (const auto* text : {"", "10", "s", "-1s", "1m30", "1y", "400d", "soon"}) {
    const auto duration = parse_duration(text);
    ASSERT_FALSE(duration) << text;
    EXPECT_THAT(duration.error().message, HasSubstr("2min"));
  }
}

TEST(Units, PrintInTheLargestExactUnit) {
  EXPECT_EQ(to_string(Bytes{16 << 20}), "16MiB");
  EXPECT_EQ(to_string(Bytes{1025}), "1025B");
  EXPECT_EQ(to_string(Duration(90s)), "90s");
  EXPECT_EQ(to_string(Duration(2min)), "2m");
}

TEST(Text, NothingPrintableMovesACursorOrStartsALine) {
  EXPECT_EQ(printable("a\n\x1b[2J\x7f"), R"(a\x0a\x1b[2J\x7f)");
  EXPECT_EQ(printable("\xc2\x9b \xff \xe2\x82"), R"(\xc2\x9b \xff \xe2\x82)");
  EXPECT_EQ(printable("größe → 数"), "größe → 数");
}

}  // namespace
}  // namespace hush::machines
