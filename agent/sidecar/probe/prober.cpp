#include "sidecar/probe/prober.hpp"

#include <algorithm>

namespace hush::probe {
namespace {

// Patroni writes a new status just as it acts on it, with pg_ctl promote for one. That is the worst moment
// to give it a request to serve as well.
constexpr Duration kClearOfTransition = 500ms;
constexpr std::uint16_t kUsualRestPort = 8008;

std::optional<model::Status> own_status(const machines::Mirror& mirror) {
  return model::parse_status(mirror.members().shown_status(mirror.self()));
}

}  // namespace

void Prober::Source::failed(const Failure& failure, Duration loop_wait) {
  if (!failing_since) failing_since = Clock::now();
  auto message = fmt::format("cannot probe {}: {}", name, failure.what());
  log::debug("{}", message);
  if (Clock::now() - *failing_since > 3 * loop_wait) trouble.report(std::move(message));
}

void Prober::Source::worked() {
  failing_since.reset();
  trouble.clear(fmt::format("{} answers again", name));
}

Prober::Prober(PatroniOptions patroni, std::string dsn_of_flag, mirror::Driver& driver,
               const machines::Live& live)
    : patroni_(std::move(patroni)), dsn_of_flag_(std::move(dsn_of_flag)), driver_(driver), live_(live) {}

void Prober::follow_settings() {
  const auto& settings = live_.settings;
  patroni_.configure(settings.patroni_url, settings.patroni_server_name);
  if (std::exchange(dsn_, settings.postgres_dsn) == settings.postgres_dsn) return;
  postgres_.reset();
  if (!dsn_.empty()) postgres_.emplace(or_fail(parse_dsn(dsn_)), dsn_ != dsn_of_flag_);
  findings_.postgres_up.reset();
  findings_.postgres_refusal.clear();
  login_backoff_.reset();
  next_login_ = {};
}

std::optional<Lsn> Prober::leader_position() const {
  const auto& mirror = driver_.machine().mirror;
  return mirror.live() ? reporting::leader_position(mirror.members(), mirror.self()) : std::nullopt;
}

Task<std::optional<reporting::Sample>> Prober::ask_patroni(Duration timeout) {
  std::optional<reporting::Sample> sample;
  if (!patroni_.has_url()) co_return sample;
  try {
    const auto state = co_await patroni_.state(timeout);
    sample = state.sample;
    if (!state.scope.empty()) findings_.cluster = state.scope;
    // Without a cluster at hand, GET /config waits for Patroni's caches, and could take the one wake-up
    // that the HA loop is waiting for.
    if (state.sees_cluster) {
      findings_.config = co_await patroni_.config(timeout);
      findings_.config->timing = model::effective(findings_.config->timing, state.version);
    }
    patroni_source_.worked();
  } catch (const Failure& failure) {
    patroni_source_.failed(failure, live_.timing.loop_wait);
  }
  co_return sample;
}

Task<std::optional<reporting::Sample>> Prober::ask_postgres(Duration timeout) {
  std::optional<reporting::Sample> sample;
  if (!postgres_ || Clock::now() < next_login_) co_return sample;
  try {
    sample = co_await postgres_->sample(timeout);
    postgres_source_.worked();
    findings_.postgres_refusal.clear();
    login_backoff_.reset();
  } catch (const Failure& failure) {
    if (failure.refused()) {
      findings_.postgres_refusal = failure.what();
      next_login_ = Clock::now() + login_backoff_.next();
    }
    postgres_source_.failed(failure, live_.timing.loop_wait);
  }
  findings_.postgres_up = sample.has_value();
  co_return sample;
}

Task<> Prober::round() {
  follow_settings();
  const auto status = own_status(driver_.machine().mirror);
  if (status) patroni_.learn_url(status->api_url, driver_.self().ip);
  // A Patroni with another store never writes a status, and only its own answer can show that it runs.
  if (const auto& pod = driver_.self(); !pod.status && pod.ready && !driver_.machine().mirror.selector())
    patroni_.learn_url("http://" + to_string(net::Address{pod.ip, kUsualRestPort}) + "/patroni", pod.ip);
  shape_used_ = status ? status->shape : "";
  leader_used_ = leader_position();

  const auto limit = timeout();
  const auto from_patroni = co_await ask_patroni(limit);
  using Probe = machines::BypassDetector::Probe;
  const auto outcome = from_patroni             ? Probe::answered
                       : patroni_.port_closed() ? Probe::port_closed
                                                : Probe::failed;
  driver_.tell(
      [&](machines::Machine& machine, machines::Turn& turn) { machine.bypass.probed(turn, outcome); });
  const auto from_postgres = co_await ask_postgres(limit);
  findings_.patroni_up = from_patroni.has_value();
  findings_.sample = reporting::combine(from_patroni, from_postgres, status);
  const auto from_status = status_lag_.measure(status, leader_used_, live_.timing.loop_wait, Clock::now());
  findings_.lag = from_patroni || from_postgres ? lag_.measure(findings_.sample, leader_used_, Clock::now())
                                                : from_status;
  if (findings_.sample.has_position()) findings_.position_at = Clock::now();
}

Task<> Prober::wait_for_next_round(Instant began) {
  const auto loop = live_.timing.loop_wait;
  // Until Patroni has told its loop_wait, that may be much shorter than the default.
  const bool waiting_for_config = !findings_.config && findings_.patroni_up;
  auto due = began + (waiting_for_config ? 1s : loop);
  // The leader's next position is about to come, and one round is enough.
  if (leader_used_) due += loop / 10;

  for (model::ResourceVersion seen; Clock::now() < due;) {
    // The annotation changes only when more than positions do, unless the member is not hushed.
    if (std::exchange(seen, driver_.self().version) != driver_.self().version) {
      const auto status = own_status(driver_.machine().mirror);
      if ((status ? status->shape : "") != shape_used_) {
        co_await net::sleep(kClearOfTransition);
        co_return;
      }
    }
    if (leader_position() != leader_used_) due = std::min(due, began + std::min<Duration>(1s, loop / 2));
    co_await driver_.changed().wait(due);
  }
}

Task<> Prober::ask_for_tag(std::string value) {
  std::optional<bool> shown;
  try {
    // Patroni needs a moment to read the event, and a busy one a longer moment.
    for (Duration pause = 50ms; shown != true && pause < 1s; pause *= 10) {
      co_await net::sleep(pause);
      const auto limit = timeout();
      shown = co_await patroni_.shows_tag(value, limit);
    }
  } catch (const Failure& failure) {
    log::debug("cannot ask Patroni what it sees: {}", failure.what());
  }
  driver_.tell([&](machines::Machine& machine, machines::Turn& turn) { machine.bypass.proof(turn, shown); });
}

Task<> Prober::run(std::function<void()> on_findings) {
  for (;;) {
    const auto began = Clock::now();
    co_await round();
    on_findings();
    co_await wait_for_next_round(began);
  }
}

}  // namespace hush::probe
