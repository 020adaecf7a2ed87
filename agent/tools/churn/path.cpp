#include "tools/churn/path.hpp"

#include <algorithm>
#include <span>

namespace hush::churn {
namespace {

bool in_metadata(const Path& path, std::string_view map) {
  return path.size() >= 3 && path[0].name == "metadata" && path[1].name == map;
}

void append(std::string& text, std::span<const Step> steps) {
  bool needs_dot = false;
  for (const Step& step : steps) {
    switch (step.kind) {
      case Step::Kind::field:
        if (step.name.find_first_of("./") != std::string::npos) {
          text += "[" + step.name + "]";
        } else {
          text += (needs_dot ? "." : "") + step.name;
        }
        break;
      case Step::Kind::keyed:
        text += "[" + step.name + "=" + step.value + "]";
        break;
      case Step::Kind::index:
        text += "[" + step.name + "]";
        break;
      case Step::Kind::embedded:
        text += " → ";
        break;
    }
    needs_dot = step.kind != Step::Kind::embedded;
  }
}

}  // namespace

std::string to_string(const Path& path) {
  std::string text;
  std::span<const Step> rest = path;
  const bool label = in_metadata(path, "labels");
  if (label || in_metadata(path, "annotations")) {
    text = (label ? "label " : "annotation ") + path[2].name;
    rest = rest.subspan(3);
  }
  append(text, rest);
  return text;
}

bool in_status(const Path& path) {
  return !path.empty() && path[0].name == "status";
}

bool is_embedded(const Path& path) {
  return std::ranges::find(path, Step::Kind::embedded, &Step::kind) != path.end();
}

std::string_view annotation_of(const Path& path) {
  return in_metadata(path, "annotations") ? std::string_view(path[2].name) : std::string_view();
}

}  // namespace hush::churn
