#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

#include "tools/churn/history.hpp"
#include "tools/terminal/style.hpp"

// What Patroni's clusters cost the API server, and how much of that patroni-hush would remove.
namespace hush::churn {

struct Total {
  std::size_t writes = 0;
  // The JSON of the object after each write, which every watcher is sent.
  std::uint64_t bytes = 0;
  std::size_t removable_writes = 0;
  std::uint64_t removable_bytes = 0;

  void count(Nature nature, std::size_t size);
  Total& operator+=(const Total& other);
};

// By "namespace/scope".
using Totals = std::map<std::string, Total>;

// The cluster whose member, lock, mirrored lock or agent's report this is. Empty for any other object.
std::string patroni_cluster_of(JsonView object);

// A table of the `top` busiest clusters and of all, scaled to a day. Empty if none was written.
std::string totals_text(const Totals& totals, Seconds watched, std::size_t top, const terminal::Style& style);
boost::json::value totals_json(const Totals& totals, Seconds watched);

}  // namespace hush::churn
