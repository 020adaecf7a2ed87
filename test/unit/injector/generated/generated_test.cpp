// The files that are generated from settings::table(). After changing the table, rewrite them with
//   HUSH_REGENERATE=1 build/test/unit/injector/generated_test

#include <cstdlib>
#include <regex>

#include <boost/algorithm/string/join.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "injector/inject/config.hpp"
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
  std::string rows = "| Flag | Default | Reach | Meaning |\n|---|---|---|---|\n";
  for (const Setting& setting : table()) {
    const std::string shown = setting.default_value.empty() ? std::string(setting.default_in_words)
                                                            : fmt::format("`{}`", setting.default_value);
    const char* reach = setting.reach == Reach::live       ? "live"
                        : setting.reach == Reach::injected ? "chart"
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

TEST(Generated, TheChartsRulesAreCurrent) {
  json::object rules;
  for (const Setting& setting : table()) {
    if (setting.form->chart_rule == nullptr) continue;
    const auto [expected, required, refused] = setting.form->chart_rule();
    rules[setting.name] = {{"expected", expected},
                           {"required", json::array(required.begin(), required.end())},
                           {"refused", json::array(refused.begin(), refused.end())}};
  }
  json::value resources = inject::parse_config("", {}).resources;
  resources.as_object().erase("reserved");
  expect_generated(
      "charts/patroni-hush/settings.json", "", "",
      pretty_json({{"comment", "Generated from agent/settings. templates/_checks.tpl applies it."},
                   {"resources", resources},
                   {"rules", rules}}));
}

// Numbers at the edges of each range, with each unit, alone and followed by a second term.
std::vector<std::string> edge_values() {
  std::vector<std::string> values;
  for (const std::string number : {"",          ".",           "0",
                                   "0.0",       ".001",        "0.01",
                                   "0.02",      "0.5",         "1",
                                   "1.",        "1..",         "-1",
                                   "99.9",      "366",         "366.5",
                                   "367",       "999",         "1000",
                                   "8784",      "8785",        "99999",
                                   "999999",    "9999999",     "99999999",
                                   "999999999", "99999999999", "9999999999999999999"}) {
    for (const char* unit :
         {"", "ms", "s", " m", "min", "h", "d", "x", "B", "k", "K", "Mi", "GB", "gb", "TiB"}) {
      for (const char* more : {"", "1ms", " 999h", "300d"}) values.push_back(number + unit + more);
    }
  }
  return values;
}

TEST(ChartRules, AcceptNothingThatTheAgentRefuses) {
  const std::vector<std::string> values = edge_values();
  for (const char* name : {"min-interval", "heartbeat", "pod-refresh", "lag-threshold"}) {
    const Setting& setting = *find(name);
    const ChartRule rule = setting.form->chart_rule();
    const std::vector<std::regex> required(rule.required.begin(), rule.required.end());
    int accepted = 0;
    for (const std::string& value : values) {
      if (!std::ranges::all_of(required,
                               [&](const std::regex& each) { return std::regex_search(value, each); }))
        continue;
      ++accepted;
      EXPECT_TRUE(setting.check(value)) << name << ": " << value;
    }
    EXPECT_GT(accepted, 50) << name;
  }
}

TEST(Table, EveryDefaultIsAValueThatItsSettingTakes) {
  for (const Setting& setting : table()) {
    EXPECT_TRUE(setting.default_value.empty() || setting.check(setting.default_value)) << setting.name;
  }
}

}  // namespace
}  // namespace hush::settings
