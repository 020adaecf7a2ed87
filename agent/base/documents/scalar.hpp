#pragma once

#include <string>
#include <string_view>

#include "base/documents/fields.hpp"

namespace hush {

// What an unquoted YAML scalar means to Kubernetes, which follows YAML 1.1: `on` is true, and 0755 is octal.
json::value resolve_plain(std::string_view text);

// The text of a null, a boolean or a number, valid in both YAML and JSON.
std::string print_scalar(const json::value& scalar);

}  // namespace hush
