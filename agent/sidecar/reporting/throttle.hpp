#pragma once

#include <array>
#include <optional>

#include "sidecar/machines/live.hpp"
#include "sidecar/machines/reason.hpp"
#include "sidecar/reporting/lag.hpp"

namespace hush::reporting {

// All that is published about a member.
struct MemberReport {
  std::string cluster;
  Sample sample;
  std::optional<Lag> lag;
  std::optional<machines::Obstacle> not_hushed;

  // What `status` and `doctor` say about the agent itself.
  struct Condition {
    settings::Mode mode = settings::Mode::hush;
    std::string_view mode_source = "flag";
    std::vector<std::string> ignored_settings;
    machines::Spare spare = machines::Spare::none;
    Bytes lag_threshold;
    std::string postgres_refusal;
    std::vector<std::string> absent_peers;

    bool operator==(const Condition&) const = default;
  } condition;
};

enum class Occasion { first, change, lag, hushed, heartbeat };
inline constexpr auto kOccasions =
    std::to_array<std::string_view>({"first", "change", "lag", "hushed", "heartbeat"});

// Decides when the Lease or ConfigMap is written.
class Throttle {
 public:
  struct Due {
    Instant at;
    Occasion occasion;
  };

  // When `report` has to be written, if nothing changes first.
  Due next(const MemberReport& report, const settings::Settings& settings) const;

  // `jitter`, from -1 to 1, moves the next heartbeat by up to a tenth, so that a fleet drifts apart.
  void published(MemberReport report, const settings::Settings& settings, Instant now, double jitter);

 private:
  bool lag_moved(const std::optional<Lag>& lag, Bytes threshold) const;

  std::optional<MemberReport> last_;
  Instant last_at_;
  Duration last_heartbeat_{};
  double jitter_ = 0;
  bool behind_ = false;  // reported past the threshold, and not yet as caught up
};

}  // namespace hush::reporting
