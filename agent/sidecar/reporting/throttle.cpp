#include "sidecar/reporting/throttle.hpp"

#include <algorithm>

namespace hush::reporting {
namespace {

// A replica under load is rarely at exactly zero.
bool caught_up(Bytes lag, Bytes threshold) {
  return lag.count <= threshold.count / 16;
}

auto identity(const MemberReport& report) {
  return std::tie(report.cluster, report.sample.role, report.sample.state, report.sample.timeline);
}

}  // namespace

bool Throttle::lag_moved(const std::optional<Lag>& lag, Bytes threshold) const {
  if (!lag || !last_->lag) return lag.has_value() != last_->lag.has_value();
  const auto [low, high] = std::minmax(lag->bytes, last_->lag->bytes);
  const bool crossed = low < threshold && high >= threshold;
  return crossed || high.count - low.count >= threshold.count ||
         (behind_ && caught_up(lag->bytes, threshold));
}

Throttle::Due Throttle::next(const MemberReport& report, const settings::Settings& settings) const {
  if (!last_) return {Instant::min(), Occasion::first};
  if (identity(report) != identity(*last_)) return {last_at_, Occasion::change};

  // Readers judge staleness by the heartbeat in the last report, so they are told of a new one.
  const auto period = settings.heartbeat == last_heartbeat_
                          ? settings.heartbeat
                          : std::min({settings.heartbeat, last_heartbeat_, settings.min_interval});
  const Due heartbeat{last_at_ + std::chrono::floor<Duration>(period * (1 + jitter_ / 10)),
                      Occasion::heartbeat};
  const auto soonest = last_at_ + settings.min_interval;
  if (soonest >= heartbeat.at) return heartbeat;
  if (lag_moved(report.lag, settings.lag_threshold)) return {soonest, Occasion::lag};
  if (report.not_hushed != last_->not_hushed || report.condition != last_->condition)
    return {soonest, Occasion::hushed};
  return heartbeat;
}

void Throttle::published(MemberReport report, const settings::Settings& settings, Instant now,
                         double jitter) {
  if (report.lag) {
    const auto lag = report.lag->bytes;
    behind_ = lag >= settings.lag_threshold || (behind_ && !caught_up(lag, settings.lag_threshold));
  }
  last_ = std::move(report);
  last_at_ = now;
  last_heartbeat_ = settings.heartbeat;
  jitter_ = jitter;
}

}  // namespace hush::reporting
