// The files that are generated from settings::table(). After changing the table, rewrite them with
//   HUSH_REGENERATE=1 build/test/unit/injector/generated_test

#include <cstdlib>

#include <boost/algorithm/string/join.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "base/files.hpp"
#include "base/json_edit.hpp"
#include "base/text.hpp"
#include "settings/table.hpp"

namespace hush::settings {
namespace {

// The part of a file between two texts. An empty one stands for that end of the file.
void expect_generated(const std::string& file, std::string_view opening, std::string_view closing,
                      const std::string& wanted) {
  const std::string path = HUSH_REPOSITORY "/" + file;
  std::string text = or_fail(os::read_file(path));
  ASSERT_NE(text.find(opening), std::string::npos) << file;
  const std::size_t start = text.find(opening) + opening.size();
  const std::size_t end = closing.empty() ? text.size() : text.find(closing, start);
  ASSERT_NE(end, std::string::npos) << file;
  if (std::getenv("HUSH_REGENERATE") != nullptr) {
    or_fail(os::replace_file(path, text.replace(start, end - start, wanted), 0644));
  } else {
    EXPECT_EQ(text.substr(start, end - start), wanted)
        << file << " is stale: run this with HUSH_REGENERATE=1";
  }
}

TEST(Generated, TheReferencePageIsCurrent) {
  std::string rows = "| Flag | Default | Live for | Meaning |\n|---|---|---|---|\n";
  for (const Setting& setting : table()) {
    const std::string shown = setting.default_value.empty() ? std::string(setting.default_in_words)
                                                            : fmt::format("`{}`", setting.default_value);
    const char* reach = setting.reach == Reach::cluster ? "cluster"
                        : setting.reach == Reach::pod   ? "pod"
                                                        : "";
    rows += fmt::format("| `--{}`{} | {} | {} | {} |\n", setting.name, setting.for_spare ? "†" : "", shown,
                        reach, setting.help);
  }
  expect_generated("docs/configuration.md", "<!-- generated from agent/settings/table.cpp -->\n",
                   "<!-- end -->", rows);
}

json::value schema_of(const Setting& setting) {
  json::array choices;
  for (const std::string_view choice : split(setting.form->choices, '|')) {
    choices.emplace_back(choice);
    if (choice == "off") choices.emplace_back(false);  // as YAML reads it without quotes
  }
  if (!setting.form->choices.empty()) return {{"description", setting.help}, {"enum", choices}};
  return {{"description", setting.help}, {"type", json::array{"string", "integer", "boolean"}}};
}

TEST(Generated, TheChartsSchemaIsCurrent) {
  std::vector<std::string> lines;
  for (const Setting& setting : table()) {
    if (setting.reach != Reach::flag)
      lines.push_back(fmt::format(R"(        "{}": {})", setting.name, json::serialize(schema_of(setting))));
  }
  expect_generated("charts/patroni-hush/values.schema.json",
                   "generated from agent/settings/table.cpp\",\n      \"properties\": {\n", "\n      }\n",
                   boost::join(lines, ",\n"));
}

TEST(Table, EveryDefaultIsAValueThatItsSettingTakes) {
  for (const Setting& setting : table()) {
    EXPECT_TRUE(setting.default_value.empty() || setting.check(setting.default_value)) << setting.name;
  }
}

TEST(Table, ValuesThatMeanTheSameHaveOneSpelling) {
  EXPECT_EQ(find("lag-threshold")->canonical(" 16384 kB"), "16MiB");
  EXPECT_EQ(find("heartbeat")->canonical("120s"), "2m");
  EXPECT_EQ(find("pod-refresh")->canonical("never"), find("pod-refresh")->canonical("0"));
  EXPECT_EQ(find("mode")->canonical("false"), "off");
}

}  // namespace
}  // namespace hush::settings
