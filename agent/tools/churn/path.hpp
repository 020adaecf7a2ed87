#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hush::churn {

// One step from a JSON value to a part of it.
struct Step {
  enum class Kind : std::uint8_t {
    field,     // the member `name` of an object
    keyed,     // the list element whose member `name` is `value`
    index,     // the list element at the position `name`
    embedded,  // from an annotation's text into the JSON that it holds
  };

  Kind kind = Kind::field;
  std::string name{};
  std::string value{};
};

using Path = std::vector<Step>;

// The path as people read it: "spec.containers[name=postgres].image", "annotation status → xlog_location".
std::string to_string(const Path& path);

// Whether the path leads into the object's `status` (and not into an annotation of that name).
bool in_status(const Path& path);

// Whether the path leads into the JSON that an annotation holds.
bool is_embedded(const Path& path);

// The key of the object's own annotation that the path leads to or into, or "".
std::string_view annotation_of(const Path& path);

}  // namespace hush::churn
