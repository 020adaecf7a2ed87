#pragma once

#include <cstddef>
#include <vector>

#include <boost/json/value.hpp>

#include "tools/churn/path.hpp"

namespace hush::churn {

// Stands for a value. Past the diff, nothing holds a value itself, so no report can print one.
using Digest = std::size_t;
inline constexpr Digest kAbsent = 0;

struct Change {
  Path path;
  Digest before = kAbsent;
  Digest after = kAbsent;
};

// The fields in which two versions of an object differ, apart from the API server's own bookkeeping.
// It looks inside annotations that hold a JSON object, and pairs list elements by name or type.
std::vector<Change> diff(const boost::json::value& before, const boost::json::value& after);

}  // namespace hush::churn
