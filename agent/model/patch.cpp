#include "model/patch.hpp"

#include <simdjson.h>

namespace hush::model {
namespace {

using simdjson::dom::element;
using simdjson::dom::object;

std::optional<std::string> as_string(element value) {
  return value.is_string() ? std::optional<std::string>(value.get_string().value_unsafe()) : std::nullopt;
}

// Both return whether they understood all of it.

bool read_labels(element labels, Patch& patch) {
  if (!labels.is_object()) return false;
  for (const auto [key, value] : object(labels)) {
    const bool directive = key.starts_with('$');
    if (directive || !(value.is_string() || value.is_null())) return false;
    patch.labels[std::string(key)] = as_string(value);
  }
  return true;
}

bool read_annotations(element annotations, Patch& patch) {
  if (!annotations.is_object()) return false;
  for (const auto [key, value] : object(annotations)) {
    if (key == "status") patch.status = as_string(value);
  }
  return patch.status && object(annotations).size() == 1;
}

}  // namespace

Patch parse_patch(std::string_view body, std::string_view name_space, std::string_view pod_name) {
  simdjson::dom::parser parser;
  object root;
  object metadata;
  if (body.empty() || parser.parse(body.data(), body.size()).get(root) != simdjson::SUCCESS ||
      root["metadata"].get(metadata) != simdjson::SUCCESS) {
    return {.does_more = true};
  }

  Patch patch{.does_more = root.size() != 1};
  for (const auto [key, value] : metadata) {
    const bool understood = (key == "name" && as_string(value) == pod_name) ||
                            (key == "namespace" && as_string(value) == name_space) ||
                            (key == "labels" && read_labels(value, patch)) ||
                            (key == "annotations" && read_annotations(value, patch));
    if (!understood) patch.does_more = true;
  }
  return patch;
}

}  // namespace hush::model
