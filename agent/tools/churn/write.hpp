#pragma once

#include <cstdint>
#include <vector>

#include "base/json.hpp"
#include "tools/churn/diff.hpp"
#include "tools/churn/writer.hpp"

namespace hush::churn {

// What a single write can be recognised as.
enum class Nature : std::uint8_t {
  other,
  position,       // Patroni's WAL position and nothing else: what the agent absorbs
  member_status,  // any other change to Patroni's `status` annotation
  renewal,        // of a leader lock or a Lease
  mirrored_lock,  // Patroni's lock annotations, copied into an EndpointSlice: what our policy removes
  report,         // an agent's own status
};

struct Write {
  Writer writer;
  Nature nature = Nature::other;
  std::vector<Change> changes;
};

Write describe_write(const boost::json::value& before, const boost::json::value& after);

// Whether the object has the annotations of Patroni's leader lock.
bool holds_lock(JsonView object);

}  // namespace hush::churn
