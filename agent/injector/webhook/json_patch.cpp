#include "injector/webhook/json_patch.hpp"

#include <string>

namespace hush::webhook {
namespace {

namespace json = boost::json;

std::string child(std::string path, std::string_view key) {
  path += '/';
  for (const char c : key) {
    if (c == '~' || c == '/') {
      path += c == '~' ? "~0" : "~1";
    } else {
      path += c;
    }
  }
  return path;
}

// The two values differ.
void diff(const json::value& before, const json::value& after, const std::string& path, json::array& patch) {
  if (before.is_object() && after.is_object()) {
    for (const auto& member : before.get_object()) {
      if (!after.get_object().contains(member.key()))
        patch.push_back({{"op", "remove"}, {"path", child(path, member.key())}});
    }
    for (const auto& member : after.get_object()) {
      if (const json::value* old = before.get_object().if_contains(member.key())) {
        if (*old != member.value()) diff(*old, member.value(), child(path, member.key()), patch);
      } else {
        patch.push_back({{"op", "add"}, {"path", child(path, member.key())}, {"value", member.value()}});
      }
    }
  } else if (before.is_array() && after.is_array() && before.get_array().size() <= after.get_array().size()) {
    for (std::size_t i = 0; i < after.get_array().size(); ++i) {
      if (i < before.get_array().size()) {
        if (before.at(i) != after.at(i))
          diff(before.at(i), after.at(i), child(path, std::to_string(i)), patch);
      } else {
        patch.push_back({{"op", "add"}, {"path", path + "/-"}, {"value", after.at(i)}});
      }
    }
  } else {
    patch.push_back({{"op", "replace"}, {"path", path}, {"value", after}});
  }
}

}  // namespace

json::array json_patch(const json::value& before, const json::value& after) {
  json::array patch;
  if (before != after) diff(before, after, "", patch);
  return patch;
}

}  // namespace hush::webhook
