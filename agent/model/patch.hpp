#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace hush::model {

// What the body of a merge patch asks of a pod.
struct Patch {
  std::optional<std::string> status;
  std::map<std::string, std::optional<std::string>> labels;  // nothing removes the label
  // The patch does something else too, or has a precondition, or names another pod, or cannot be read.
  bool does_more = false;
};

Patch parse_patch(std::string_view body, std::string_view name_space, std::string_view pod_name);

}  // namespace hush::model
