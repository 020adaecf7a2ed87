#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "base/json.hpp"
#include "base/result.hpp"

// Edits Kubernetes objects as untyped JSON, so that fields we do not know stay as they are. JsonView reads
// them.
namespace hush {

namespace json = boost::json;

// These make what is absent or null, and throw Failure at a field of another type.
json::value& ensure_object(json::value& parent, std::initializer_list<std::string_view> path);
json::array& ensure_list(json::value& parent, std::string_view key);

template <typename Value = json::value>
void set(json::value& parent, std::string_view key, Value&& value) {
  parent.as_object()[key] = std::forward<Value>(value);
}

// Lays `update` over `target`, object by object, which keeps the defaults that the API server has filled in.
void overlay(json::value& target, const json::value& update);

// The last item whose `key` is `wanted`, or null: of two variables with one name, the last counts.
json::value* find_item(json::array& items, std::string_view key, std::string_view wanted);

// Puts `item` in the place of the item with the same `key`, or else at the end.
void put_item(json::array& items, std::string_view key, const json::value& item);

// A list of one item, which braces alone cannot tell from a copy of the item.
json::array one(json::value item);

template <typename Predicate>
void remove_items(json::array& items, Predicate unwanted) {
  items.erase(std::remove_if(items.begin(), items.end(), unwanted), items.end());
}

}  // namespace hush
