#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <yaml-cpp/yaml.h>

// yaml-cpp's parser, with its faults mended. Everything here throws Failure, which names the line.
namespace hush {

std::vector<YAML::Node> load_yaml(std::string_view text);

// The UTF-8 text of a scalar.
std::string text_of(const YAML::Node& scalar);

[[noreturn]] void fail_at(const YAML::Mark& mark, const std::string& problem);

}  // namespace hush
