#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "base/json.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/completion_command.hpp"
#include "tools/churn/targets.hpp"
#include "tools/terminal/human.hpp"
#include "tools/terminal/table.hpp"

namespace hush {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Optional;

TEST(Human, Units) {
  EXPECT_EQ(terminal::bytes(1023), "1023 B");
  EXPECT_EQ(terminal::bytes(1536), "1.5 KiB");
  EXPECT_EQ(terminal::bytes((1 << 20) - 1), "1.0 MiB");
  EXPECT_EQ(terminal::bytes(160 << 20), "160 MiB");
  EXPECT_EQ(terminal::bytes(UINT64_MAX), "16 EiB");
  EXPECT_EQ(terminal::duration(250ms), "250ms");
  EXPECT_EQ(terminal::duration(1500ms), "1.5s");
  EXPECT_EQ(terminal::duration(-5s), "0s");
  EXPECT_EQ(terminal::duration(125s), "2m5s");
  EXPECT_EQ(terminal::duration(2h), "2h");
  EXPECT_EQ(terminal::duration(52h), "2d4h");
  EXPECT_EQ(terminal::percent(0.001), "<1%");
  EXPECT_EQ(terminal::percent(0.999), ">99%");
  EXPECT_EQ(terminal::rate(1.0 / 30), "0.03");
  EXPECT_EQ(terminal::listing({"a", "b", "c"}), "a, b and c");
  EXPECT_EQ(terminal::listing({"a", "b", "c"}, 2), "a, b and 1 more");
}

TEST(Table, AlignsByCharactersWhateverTheColour) {
  const std::vector<terminal::Column> columns{{"A"}, {"N", terminal::Align::right}};
  const std::vector<terminal::Row> rows{{{"x → y", terminal::Tone::bad}, {"1"}}, {{"z"}, {"200"}}};
  EXPECT_EQ(terminal::table(columns, rows, {}), "A         N\nx → y     1\nz       200\n");
  EXPECT_THAT(terminal::table(columns, rows, {.colour = true}), HasSubstr("\x1b[31mx → y\x1b[0m     1\n"));
}

TEST(Width, CountsColumnsAndNotCharacters) {
  EXPECT_EQ(terminal::width("数据库"), 6);
  EXPECT_EQ(terminal::width("e\u0301"), 1);
}

TEST(Paragraph, NeverBreaksACommand) {
  EXPECT_EQ(terminal::Style{.columns = 20}.paragraph("Fix: ", "please run `kubectl get pods -A` now"),
            "Fix: please run\n     `kubectl get pods -A`\n     now\n");
}

TEST(Time, ReadsFractionsAndOffsets) {
  const auto time = [](const char* text) { return JsonView(boost::json::value(text)).time(); };
  EXPECT_EQ(time("1970-01-01T00:01:00Z"), wall_time(60));
  EXPECT_EQ(time("1970-01-01T02:01:00.123+02:00"), wall_time(60));
  EXPECT_GT(time("9999-12-31T23:59:59Z"), std::chrono::system_clock::now());
  EXPECT_EQ(time("yesterday"), std::nullopt);
}

TEST(Arguments, AreThoseOfKubectlGet) {
  using Targets = std::vector<churn::Target>;
  EXPECT_EQ(churn::parse_targets({"pod,svc", "a"}).value(), (Targets{{"pod", "a"}, {"svc", "a"}}));
  EXPECT_EQ(churn::parse_targets({"pod/a", "svc/b"}).value(), (Targets{{"pod", "a"}, {"svc", "b"}}));
  EXPECT_THAT(churn::parse_targets({"pod", "pod/a"}).error().message, HasSubstr("mixes two forms"));
  for (const char* word : {"", ",", "pod/", "/a", "pod,svc/a", "a/b/c"})
    EXPECT_FALSE(churn::parse_targets({word})) << word;
}

TEST(Arguments, MayComeBeforeTheCommand) {
  const std::vector<cli::Command> commands{cli::churn_command(), cli::status_command()};
  const auto sorted = [&](const std::vector<std::string>& words) {
    return cli::with_command_first(commands, words);
  };
  EXPECT_THAT(sorted({"-n", "churn", "status"}), ElementsAre("status", "-n", "churn"));
  EXPECT_THAT(sorted({"-An", "status", "churn", "a"}), ElementsAre("churn", "-An", "status", "a"));
  EXPECT_THAT(sorted({"-ndb", "--as=me", "-A", "status"}), ElementsAre("status", "-ndb", "--as=me", "-A"));
  EXPECT_THAT(sorted({"--context"}), ElementsAre("--context"));
}

TEST(Completion, FollowsTheCommandsOwnFlags) {
  const std::vector<cli::Command> commands{cli::churn_command(), cli::status_command()};
  const auto complete = [&](const std::vector<std::string>& words) { return cli::complete(commands, words); };
  EXPECT_THAT(complete({""}), Optional(ElementsAre("churn", "status")));
  EXPECT_THAT(complete({"churn", "--w"}), Optional(ElementsAre("--window")));
  EXPECT_THAT(complete({"churn", "-A", "st"}), Optional(ElementsAre("statefulsets")));
  EXPECT_THAT(complete({"status", "-o", ""}), Optional(ElementsAre("json", "text", "wide", "yaml")));
  EXPECT_THAT(complete({"status", "--output=j"}), Optional(ElementsAre("--output=json")));
  EXPECT_THAT(complete({"nonsense", ""}), Optional(ElementsAre()));
  EXPECT_EQ(complete({"status", "--kubeconfig", ""}), std::nullopt);
}

}  // namespace
}  // namespace hush
