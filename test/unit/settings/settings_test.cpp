#include "settings/settings.hpp"

#include <gmock/gmock.h>

#include "settings/table.hpp"

namespace hush::settings {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST(Settings, TheAnnotationWinsOverPatroniAndPatroniOverTheFlag) {
  const Settings flags{.lag_threshold = {1}, .heartbeat = 1s, .pod_refresh = 1s};
  const auto result = resolve(flags, {{"mode", "observe"}, {"lag_threshold", "2"}, {"heartbeat", "2s"}},
                              {{"mode", "hush"}, {"lag-threshold", "3"}});
  EXPECT_EQ(result.settings, (Settings{.lag_threshold = {3}, .heartbeat = 2s, .pod_refresh = 1s}));
  EXPECT_THAT(result.complaints, testing::IsEmpty());
}

TEST(Settings, ABadValueIsNamedAndTheNextSourceCounts) {
  const auto result = resolve({}, {{"mode", "observe"}, {"heartbeat", "1ms"}, {"hartbeat", "1s"}},
                              {{"mode", "loud"}, {"lag-threshold", "0"}});
  EXPECT_EQ(result.settings, Settings{.mode = Mode::observe});
  EXPECT_THAT(
      result.complaints,
      testing::UnorderedElementsAre(
          AllOf(HasSubstr("hush.heartbeat"), HasSubstr("1ms")), HasSubstr("hush.hartbeat"),
          AllOf(HasSubstr("patroni-hush/mode"), HasSubstr("loud"), HasSubstr("hush, observe, relay or off")),
          HasSubstr("patroni-hush/lag-threshold")));
}

TEST(Settings, TheChartsAnnotationRanksJustAboveTheFlags) {
  const Settings flags{.heartbeat = 1s, .min_interval = 1s, .pass_after_change = 1s};
  const auto result =
      resolve(flags, {{"min_interval", "3s"}, {"store", "configmap"}},
              {{"settings", R"({"mode":"relay","heartbeat":"2s","min-interval":"2s","lag-threshold":5})"},
               {"store", "lease"}});
  EXPECT_EQ(result.settings, (Settings{.mode = Mode::relay,
                                       .lag_threshold = {5},
                                       .heartbeat = 2s,
                                       .min_interval = 3s,
                                       .pass_after_change = 1s}));
  EXPECT_EQ(result.mode_source, "flag");
  EXPECT_THAT(result.complaints, testing::IsEmpty());
}

TEST(Settings, WhatIsWrongInThatAnnotationIsNamedAndTheRestCounts) {
  const auto refuse = [](std::string_view) -> Result<> { return Error{"it is no connection string"}; };
  const auto result =
      resolve({}, {{"patroni_url", "http://other:8008"}},
              {{"settings",
                R"({"log-level":"debug","store":"etcd","new":"1","listen":":1","postgres-dsn":"sesame"})"}},
              refuse);
  Settings expected;
  expected.log_level = log::Level::debug;
  EXPECT_EQ(result.settings, expected);
  EXPECT_THAT(result.complaints,
              testing::ElementsAre(HasSubstr("etcd"), HasSubstr("key new"), HasSubstr("key listen"),
                                   AllOf(HasSubstr("postgres-dsn"), testing::Not(HasSubstr("sesame"))),
                                   HasSubstr("hush.patroni_url")));
  for (const auto* text : {"", "[]", "{"})
    EXPECT_THAT(resolve({}, {}, {{"settings", text}}).complaints,
                testing::ElementsAre(HasSubstr("not a JSON object")));
}

TEST(Settings, TheTablesDefaultsAreTheStructs) {
  Settings settings;
  for (const auto& setting : table()) {
    ASSERT_EQ(setting.set != nullptr, setting.reach != Reach::flag) << setting.name;
    if (setting.set != nullptr && !setting.default_value.empty())
      or_fail(setting.set(settings, setting.default_value));
  }
  EXPECT_EQ(settings, Settings());
}

TEST(Settings, TheInjectorsAnnotationsAreNotItsBusiness) {
  EXPECT_THAT(resolve({}, {}, {{"inject", "true"}, {"peer", "{}"}}).complaints, testing::IsEmpty());
}

TEST(Settings, ARefreshCanBeSwitchedOffAgain) {
  for (const auto* value : {"never", "off", "false", "0", "0s"}) {
    EXPECT_EQ(resolve({.pod_refresh = 1min}, {{"pod_refresh", value}}, {}).settings.pod_refresh, std::nullopt)
        << value;
  }
}

}  // namespace
}  // namespace hush::settings
