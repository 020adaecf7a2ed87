#include "settings/settings.hpp"

#include <gmock/gmock.h>

namespace hush::settings {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST(Settings, TheAnnotationWinsOverPatroniAndPatroniOverTheFlag) {
  const Settings flags{.lag_threshold = {1}, .heartbeat = 1s, .pod_refresh = 1s};
  const auto result = resolve(flags, {{"mode", "observe"}, {"lag_threshold", "2"}, {"heartbeat", "2s"}},
                              {{"mode", "hush"}, {"lag-threshold", "3"}});
  EXPECT_EQ(result.settings, (Settings{Mode::hush, {3}, 2s, 1s}));
  EXPECT_THAT(result.complaints, testing::IsEmpty());
}

TEST(Settings, ABadValueIsNamedAndTheNextSourceCounts) {
  const auto result = resolve({}, {{"mode", "observe"}, {"heartbeat", "1ms"}, {"hartbeat", "1s"}},
                              {{"mode", "loud"}, {"lag-threshold", "0"}});
  EXPECT_EQ(result.settings, Settings{.mode = Mode::observe});
  EXPECT_THAT(result.complaints,
              testing::UnorderedElementsAre(
                  AllOf(HasSubstr("hush.heartbeat"), HasSubstr("1ms")), HasSubstr("hush.hartbeat"),
                  AllOf(HasSubstr("patroni-hush/mode"), HasSubstr("loud"), HasSubstr("hush, observe or off")),
                  HasSubstr("patroni-hush/lag-threshold")));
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
