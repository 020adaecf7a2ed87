#pragma once

#include <algorithm>
#include <initializer_list>
#include <stdexcept>
#include <string_view>
#include <utility>

#include <boost/json/value.hpp>

#include "base/result.hpp"

// Reads and edits Kubernetes objects as untyped JSON, so that fields we do not know stay as they are.
// As in Kubernetes, null counts as absent. A field of the wrong type throws Failure.
namespace hush {

namespace json = boost::json;

// Readers give null or an empty value for what is absent.
const json::value* field(const json::value& parent, std::string_view key);
const json::value& object_at(const json::value& parent, std::initializer_list<std::string_view> path);
const json::array& list_at(const json::value& parent, std::string_view key);
std::string_view text_at(const json::value& parent, std::string_view key);
bool is_true(const json::value& parent, std::string_view key);

// The last item whose `key` is `wanted`: of two variables with one name, the last counts.
const json::value* find_item(const json::array& items, std::string_view key, std::string_view wanted);
json::value* find_item(json::array& items, std::string_view key, std::string_view wanted);

// Writers make what is absent.
json::value& ensure_object(json::value& parent, std::initializer_list<std::string_view> path);
json::array& ensure_list(json::value& parent, std::string_view key);

template <typename Value = json::value>
void set(json::value& parent, std::string_view key, Value&& value) {
  parent.as_object()[key] = std::forward<Value>(value);
}

// Lays `update` over `target`, object by object, which keeps the defaults that the API server has filled in.
void overlay(json::value& target, const json::value& update);

// Puts `item` in the place of the item with the same `key`, or else at the end.
void put_item(json::array& items, std::string_view key, const json::value& item);

// A list of one item, which braces alone cannot tell from a copy of the item.
json::array one(json::value item);

template <typename Predicate>
void remove_items(json::array& items, Predicate unwanted) {
  items.erase(std::remove_if(items.begin(), items.end(), unwanted), items.end());
}

}  // namespace hush
