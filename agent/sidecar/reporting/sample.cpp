#include "sidecar/reporting/sample.hpp"

namespace hush::reporting {

Sample combine(const std::optional<Sample>& patroni, const std::optional<Sample>& postgres,
               const std::optional<model::Status>& status) {
  Sample sample = postgres.value_or(Sample{});
  if (patroni) {
    sample = *patroni;
    // Across a promotion the two may have seen different things; positions must fit the role.
    if (postgres && (patroni->role == "primary") == (postgres->role == "primary")) {
      sample.current = postgres->current;
      sample.received = postgres->received;
      sample.replayed = postgres->replayed;
      if (!sample.timeline) sample.timeline = postgres->timeline;
    }
  } else if (status && !status->role.empty()) {
    const bool leads_standby_cluster = sample.role == "replica" && status->role == "standby_leader";
    if (!postgres || leads_standby_cluster) sample.role = status->role;
  }
  if (!sample.timeline && sample.has_position() && status) sample.timeline = status->timeline;
  return sample;
}

}  // namespace hush::reporting
