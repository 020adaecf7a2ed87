#pragma once

#include <array>
#include <cstdint>

#include <prometheus/histogram.h>

#include "sidecar/reporting/throttle.hpp"

namespace hush::metrics {

// What the gate and the publisher count. All else is read from the state machines at each scrape.
struct Counters {
  std::array<std::uint64_t, reporting::kOccasions.size()> publishes{};
  std::uint64_t publishes_forbidden = 0;
  std::uint64_t publishes_withdrawn = 0;
  std::uint64_t publishes_rejected = 0;
  std::uint64_t publishes_lost = 0;

  prometheus::Histogram upstream_seconds{
      {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10}};
  std::uint64_t upstream_unreachable = 0;
  std::uint64_t upstream_broken = 0;
  std::uint64_t lock_requests_dropped = 0;
};

}  // namespace hush::metrics
