#include "sidecar/reporting/lag.hpp"

#include <algorithm>
#include <utility>

namespace hush::reporting {
namespace {

std::string_view citus_group(const model::Pod& pod) {
  const auto label = pod.labels.find("citus-group");
  return label == pod.labels.end() ? std::string_view() : label->second;
}

}  // namespace

std::optional<Lsn> leader_position(const machines::Members& members, const model::Pod& own) {
  // A dead ex-leader keeps its role in its annotation, but on an older timeline.
  std::optional<model::Status> leader;
  bool is_own = false;
  for (const auto& [name, pod] : members.pods()) {
    if (citus_group(pod) != citus_group(own)) continue;
    // This runs at every position of every member, and most are replicas.
    const auto text = members.shown_status(pod);
    const auto mentions = [&](std::string_view role) { return text.find(role) != std::string_view::npos; };
    if (!mentions("primary") && !mentions("master") && !mentions("standby_leader")) continue;
    auto status = model::parse_status(text);
    if (!status || (status->role != "primary" && status->role != "standby_leader")) continue;
    if (!leader || std::tie(status->timeline, status->xlog_location) >
                       std::tie(leader->timeline, leader->xlog_location)) {
      leader = std::move(status);
      is_own = name == own.name;
    }
  }
  return leader && !is_own ? leader->xlog_location : std::nullopt;
}

std::optional<Lag> LagMeter::measure(const Sample& sample, std::optional<Lsn> leader, Instant now) {
  if (sample.current) {
    ahead_.clear();
    return Lag{};
  }
  const auto head = std::max(leader, sample.received);
  if (!sample.replayed || !head) return std::nullopt;
  // A replica that has replayed all that it has may be receiving nothing.
  if (!leader && sample.role == "replica" && *head <= *sample.replayed) return std::nullopt;

  // What is replayed is no longer waited for, and nor is what a failover has cut off.
  std::erase_if(ahead_, [&](const Mark& mark) { return mark.head <= *sample.replayed || mark.head > *head; });
  if (*head > *sample.replayed && (ahead_.empty() || *head > ahead_.back().head))
    ahead_.push_back({*head, now});

  // A replica can be stuck for weeks. Dropping every other mark understates its lag a little, later on.
  constexpr std::size_t kMostMarks = 512;
  if (ahead_.size() > kMostMarks) {
    std::erase_if(ahead_, [index = 0](const Mark&) mutable { return index++ % 2 == 1; });
  }
  const auto time =
      ahead_.empty() ? Duration::zero() : std::chrono::floor<Duration>(now - ahead_.front().seen);
  return Lag{distance(*sample.replayed, *head), time};
}

std::optional<Lag> StatusLag::measure(const std::optional<model::Status>& status, std::optional<Lsn> leader,
                                      Duration loop_wait, Instant now) {
  std::optional<Lsn> position;
  if (status && status->role == "replica" && status->state == "running")
    position = status->replay_lsn ? status->replay_lsn : status->xlog_location;
  const auto earlier_position = std::exchange(position_, position);
  const auto earlier_leader = std::exchange(leader_, leader);

  const bool moved = earlier_position && earlier_position != position && earlier_leader;
  if (position && leader && (moved || position >= leader)) {
    // A new position was read after the round before, so only that round's leader cannot invent lag.
    const auto head = moved ? std::min(leader, earlier_leader) : leader;
    lag_ = meter_.measure({.role = "replica", .replayed = position}, head, now);
    measured_at_ = now;
  } else if (!position || !leader || now - measured_at_ > 2 * loop_wait) {
    lag_.reset();
  }
  return lag_;
}

}  // namespace hush::reporting
