#include "injector/inject/preset.hpp"

#include "injector/inject/container.hpp"

namespace hush::inject {
namespace {

bool labels_match(const Match& match, const json::value& pod) {
  const json::value& labels = object_at(pod, {"metadata", "labels"});
  return std::ranges::all_of(match.labels, [&](const auto& label) {
    const json::value* value = field(labels, label.first);
    return value != nullptr && (label.second == "*" || *value == json::string_view(label.second));
  });
}

std::string_view program_of(const json::value& container) {
  const json::array& words = list_at(container, list_at(container, "command").empty() ? "args" : "command");
  if (words.empty() || !words.front().is_string()) return {};
  const std::string_view path = words.front().get_string();
  return path.substr(path.rfind('/') + 1);
}

bool container_matches(const Match& match, const json::value& container) {
  return (match.container.empty() || text_at(container, "name") == match.container) &&
         (match.program.empty() || program_of(container) == match.program) &&
         std::ranges::all_of(match.variables,
                             [&](const auto& name) { return has_variable(container, name); });
}

}  // namespace

const json::value* find_patroni(const Preset& preset, const json::value& pod, std::string_view named) {
  for (const Match& match : preset.match) {
    if (!labels_match(match, pod)) continue;
    for (const json::value& container : list_at(object_at(pod, {"spec"}), "containers")) {
      if ((named.empty() || text_at(container, "name") == named) && container_matches(match, container)) {
        return &container;
      }
    }
  }
  return nullptr;
}

}  // namespace hush::inject
