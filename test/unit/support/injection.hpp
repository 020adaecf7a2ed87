#pragma once

#include <gmock/gmock.h>

#include "base/documents/documents.hpp"
#include "base/files.hpp"
#include "base/names.hpp"
#include "injector/inject/container.hpp"
#include "injector/inject/inject.hpp"

namespace hush::inject {

using Pairs = std::vector<std::pair<std::string, std::string>>;

inline json::value yaml(std::string_view text) {
  return read_documents(text).at(0);
}

inline Config config(std::string_view text = "", std::string_view api = "10.96.0.1:443") {
  Config parsed = parse_config(text, *parse_authority(api));
  parsed.limit_ranges.emplace();
  return parsed;
}

// The pod of test/pods, with changes to the pod and to its first container.
inline json::value pod(const std::string& preset, std::string_view changes = "{}",
                       std::string_view container = "{}") {
  json::value result = yaml(*os::read_file(HUSH_TEST_PODS "/" + preset + ".yaml"));
  overlay(result, yaml(changes));
  overlay(result.at("spec").at("containers").at(0), yaml(container));
  return result;
}

inline json::value injected(const json::value& before, const Config& settings = config()) {
  const Outcome outcome = inject(before, settings, Stage::manifest);
  EXPECT_FALSE(outcome.skipped) << outcome.skipped->text();
  EXPECT_EQ(inject(outcome.pod, settings, Stage::admission).pod, outcome.pod)
      << "a second injection changed it";
  return outcome.pod;
}

inline json::value agent(const json::value& after) {
  return JsonView(after)["spec"]["initContainers"].find("name", kSidecar).copy();
}

inline std::string settings_of(const json::value& after) {
  return JsonView(after).annotation(kSettingsAnnotation).str();
}

inline std::string variable(const json::value& after, std::string_view name) {
  return std::string(literal_variable(agent(after), name));
}

}  // namespace hush::inject
