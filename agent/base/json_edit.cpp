#include "base/json_edit.hpp"

#include <string>

namespace hush {
namespace {

json::value& ensure(json::value& parent, std::string_view key, const json::value& empty) {
  if (!parent.is_object()) throw bad_input("expected a mapping that can hold `" + std::string(key) + "`");
  json::value& member = parent.get_object()[key];
  if (member.is_null()) member = empty;
  if (member.kind() != empty.kind())
    throw bad_input("`" + std::string(key) + "` must be " + (empty.is_array() ? "a list" : "a mapping"));
  return member;
}

}  // namespace

json::value& ensure_object(json::value& parent, std::initializer_list<std::string_view> path) {
  json::value* at = &parent;
  for (const std::string_view key : path) at = &ensure(*at, key, json::object{});
  return *at;
}

json::array& ensure_list(json::value& parent, std::string_view key) {
  return ensure(parent, key, json::array{}).get_array();
}

void overlay(json::value& target, const json::value& update) {
  if (!target.is_object() || !update.is_object()) {
    target = update;
    return;
  }
  for (const auto& member : update.get_object()) overlay(target.get_object()[member.key()], member.value());
}

json::value* find_item(json::array& items, std::string_view key, std::string_view wanted) {
  const auto found =
      std::find_if(items.rbegin(), items.rend(), [&](JsonView item) { return item[key].text() == wanted; });
  return found == items.rend() ? nullptr : &*found;
}

void put_item(json::array& items, std::string_view key, const json::value& item) {
  if (json::value* existing = find_item(items, key, JsonView(item)[key].text())) {
    *existing = item;
  } else {
    items.push_back(item);
  }
}

json::array one(json::value item) {
  json::array items;
  items.push_back(std::move(item));
  return items;
}

}  // namespace hush
