#pragma once

#include <functional>
#include <optional>

#include "net/backoff.hpp"
#include "sidecar/machines/live.hpp"
#include "sidecar/mirror/driver.hpp"
#include "sidecar/probe/patroni.hpp"
#include "sidecar/probe/postgres.hpp"
#include "sidecar/reporting/lag.hpp"

namespace hush::probe {

struct Findings {
  std::string cluster;
  reporting::Sample sample;
  std::optional<reporting::Lag> lag;
  std::optional<Instant> position_at;  // when a probe last got a position
  bool patroni_up = false;
  std::optional<bool> postgres_up;  // nothing without a connection string
  std::string postgres_refusal;     // until a login works
  std::optional<PatroniConfig> config;
};

// Polls both sources once a loop, and sooner when there is news: the member's status has changed, or the
// leader has reported a position, which is best compared with this member's straight away.
class Prober {
 public:
  Prober(PatroniOptions patroni, std::string dsn_of_flag, mirror::Driver& driver, const machines::Live& live);

  // Calls `on_findings` after each round.
  Task<> run(std::function<void()> on_findings);

  // Carries out AskPatroni.
  Task<> ask_for_tag(std::string value);

  const Findings& findings() const { return findings_; }

 private:
  // Operators restart PostgreSQL as a matter of course, so a failure is logged only if it lasts.
  struct Source {
    std::string_view name;
    std::optional<Instant> failing_since;
    log::Trouble trouble;

    void failed(const Failure& failure, Duration loop_wait);
    void worked();
  };

  Duration timeout() const { return std::clamp<Duration>(live_.timing.loop_wait / 2, 2s, 5s); }
  void follow_settings();
  Task<> round();
  Task<std::optional<reporting::Sample>> ask_patroni(Duration timeout);
  Task<std::optional<reporting::Sample>> ask_postgres(Duration timeout);
  Task<> wait_for_next_round(Instant began);
  std::optional<Lsn> leader_position() const;

  Patroni patroni_;
  std::optional<Postgres> postgres_;
  std::string dsn_of_flag_;
  std::string dsn_;  // of `postgres_`
  // Each refused login leaves a line in PostgreSQL's log.
  net::Backoff login_backoff_{5s, 5min};
  Instant next_login_;
  mirror::Driver& driver_;
  const machines::Live& live_;
  reporting::LagMeter lag_;
  reporting::StatusLag status_lag_;
  Findings findings_;
  std::optional<Lsn> leader_used_;
  std::string shape_used_;
  Source patroni_source_{"Patroni's REST API"};
  Source postgres_source_{"PostgreSQL"};
};

}  // namespace hush::probe
