#pragma once

#include <string>
#include <string_view>

#include "base/documents/yaml_parser.hpp"
#include "base/json_edit.hpp"

// What YAML's scalars mean to Kubernetes, which follows YAML 1.1: `on` is true, and 0755 is octal.
namespace hush {

// For one without quotes or a tag.
json::value resolve_plain(std::string_view text);

// These throw Failure for what JSON cannot hold. A key becomes text, so `on` is "true" and 0x10 is "16".
json::value resolve_value(const YamlNode& scalar);
std::string resolve_key(const YamlNode& key);

// The text of a null, a boolean or a number, valid in both YAML and JSON.
std::string print_scalar(const json::value& scalar);

}  // namespace hush
