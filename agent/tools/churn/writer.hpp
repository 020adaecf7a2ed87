#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/json.hpp"
#include "tools/churn/diff.hpp"

namespace hush::churn {

// The API server records nothing about an update that only removes fields, or about any update to an object
// that has no managedFields yet.
inline constexpr std::string_view kUnknownManager = "(unknown)";

struct Writer {
  std::string manager{kUnknownManager};
  bool applied = false;  // by server-side apply
};

// Who made the write that led from `before` to `after`, going by their managedFields.
// Of `before`, only the entries' names and times are needed.
Writer find_writer(JsonView before, JsonView after, std::span<const Change> changes);

// Drops what find_writer does not need of an earlier version, which is about half of a pod.
void forget_ownership(boost::json::value& object);

}  // namespace hush::churn
