#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json_edit.hpp"

// YAML and JSON texts, read as kubectl reads them and written so that it reads the same again.
namespace hush {

// Every document of a YAML stream or a run of JSON values, but the empty ones. Of two equal keys the last
// counts, and `warnings` is told. Throws Failure.
std::vector<json::value> read_documents(std::string_view text, std::vector<std::string>* warnings = nullptr);

// Exactly one JSON value. Throws Failure.
json::value read_json(std::string_view text);

// Throws Failure for text that is not UTF-8.
std::string write_yaml(const std::vector<json::value>& documents);

// Indented. Anything but one document becomes a List.
std::string write_json(const std::vector<json::value>& documents);

}  // namespace hush
