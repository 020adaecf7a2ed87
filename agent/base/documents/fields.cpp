#include "base/documents/fields.hpp"

#include <string>

namespace hush {
namespace {

void expect(bool holds, std::string_view key, std::string_view type) {
  if (!holds) throw bad_input("`" + std::string(key) + "` must be " + std::string(type));
}

template <typename Items>
auto* last_with(Items& items, std::string_view key, std::string_view wanted) {
  const auto found = std::find_if(items.rbegin(), items.rend(),
                                  [&](const json::value& item) { return text_at(item, key) == wanted; });
  return found == items.rend() ? nullptr : &*found;
}

}  // namespace

const json::value* field(const json::value& parent, std::string_view key) {
  if (!parent.is_object()) throw bad_input("expected a mapping that can hold `" + std::string(key) + "`");
  const json::value* found = parent.get_object().if_contains(key);
  return found != nullptr && !found->is_null() ? found : nullptr;
}

const json::value& object_at(const json::value& parent, std::initializer_list<std::string_view> path) {
  static const json::value empty(json::object_kind);
  const json::value* at = &parent;
  for (const std::string_view key : path) {
    at = field(*at, key);
    if (at == nullptr) return empty;
    expect(at->is_object(), key, "a mapping");
  }
  return *at;
}

const json::array& list_at(const json::value& parent, std::string_view key) {
  static const json::array empty;
  const json::value* found = field(parent, key);
  if (found == nullptr) return empty;
  expect(found->is_array(), key, "a list");
  return found->get_array();
}

std::string_view text_at(const json::value& parent, std::string_view key) {
  const json::value* found = field(parent, key);
  if (found == nullptr) return {};
  expect(found->is_string(), key, "a string (put it in quotes)");
  return found->get_string();
}

bool is_true(const json::value& parent, std::string_view key) {
  const json::value* found = field(parent, key);
  if (found == nullptr) return false;
  expect(found->is_bool(), key, "true or false");
  return found->get_bool();
}

const json::value* find_item(const json::array& items, std::string_view key, std::string_view wanted) {
  return last_with(items, key, wanted);
}

json::value* find_item(json::array& items, std::string_view key, std::string_view wanted) {
  return last_with(items, key, wanted);
}

json::value& ensure_object(json::value& parent, std::initializer_list<std::string_view> path) {
  json::value* at = &parent;
  for (const std::string_view key : path) {
    if (field(*at, key) == nullptr) set(*at, key, json::object{});
    at = &at->at(key);
    expect(at->is_object(), key, "a mapping");
  }
  return *at;
}

json::array& ensure_list(json::value& parent, std::string_view key) {
  if (list_at(parent, key).empty()) set(parent, key, json::array{});
  return parent.at(key).get_array();
}

void overlay(json::value& target, const json::value& update) {
  if (!target.is_object() || !update.is_object()) {
    target = update;
    return;
  }
  for (const auto& member : update.get_object()) overlay(target.get_object()[member.key()], member.value());
}

json::array one(json::value item) {
  json::array items;
  items.push_back(std::move(item));
  return items;
}

void put_item(json::array& items, std::string_view key, const json::value& item) {
  if (json::value* existing = find_item(items, key, text_at(item, key))) {
    *existing = item;
  } else {
    items.push_back(item);
  }
}

}  // namespace hush
