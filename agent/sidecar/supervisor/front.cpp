#include "sidecar/supervisor/front.hpp"

namespace hush::supervisor {
namespace {

using settings::Mode;
using State = spare::Partner::State;

constexpr Duration kLongestWaitForPort = 1s;
constexpr Duration kLookForSpareEvery = 250ms;
constexpr Duration kLookForFirstSpareEvery = 1s;
// A new worker knows the mode in Patroni's configuration only once Patroni has answered it. Coming back from
// off can wait for a Patroni that is slow to.
constexpr Duration kModeSettlesIn = 3s;
constexpr Duration kLongestWaitForMode = 30s;

}  // namespace

Front::Front(const Executor& executor, const relay::RelayConfig& config)
    : executor_(executor),
      config_(config),
      relay_(executor, config),
      port_(config, relay_),
      spare_(executor, port_, relay_, [this] { review(); }),
      off_(port_.switched_off()) {}

bool Front::spare_has_run() const {
  std::error_code absent;
  return !config_.state_dir.empty() && exists(spare::meeting_place(config_.state_dir), absent);
}

Result<> Front::open() {
  // With nowhere to relay to, a closed port makes Patroni fall back to the API server's real address.
  if (!config_.upstream) return {};
  if (off_) {
    log::info("the mode was off, so the port stays closed");
  } else if (auto opened = port_.open(); !opened && !spare_has_run()) {
    return opened;
  }
  should_listen_ = true;
  if (spare_has_run()) briefing_.spare = machines::Spare::down;
  review();
  relay_.expect_reconnection();
  if (!config_.state_dir.empty()) net::spawn(executor_, keep_meeting_spare());
  return {};
}

Task<> Front::wait_for_port() {
  const std::function<bool()> settled = [this] { return off_ || !should_listen_ || port_.socket(); };
  co_await reviewed_.wait_until(settled, Clock::now() + kLongestWaitForPort);
  if (!settled())
    port_trouble_.report(to_string(config_.listen) + " is taken, and the spare has not passed it");
}

Task<> Front::keep_meeting_spare() {
  while (!spare_has_run()) co_await net::tick(kLookForFirstSpareEvery);
  for (;;) {
    if (auto channel = net::Channel::connect(executor_, spare::meeting_place(config_.state_dir))) {
      co_await spare_.talk(*std::move(channel));
    } else {
      briefing_.spare = machines::Spare::down;
      spare_trouble_.report("the spare is gone");
    }
    co_await net::sleep(kLookForSpareEvery);
  }
}

void Front::note_spare() {
  if (spare_.state() == State::up) {
    briefing_.spare = machines::Spare::up;
    spare_trouble_.clear("the spare is back");
  } else if (briefing_.spare == machines::Spare::up) {
    briefing_.spare = machines::Spare::down;
    spare_trouble_.report(spare_.state() == State::gone ? "the spare is gone" : "the spare is silent");
  }
}

// Returns whether the mode waits for lists.
bool Front::follow_mode() {
  if (!pulse_.mode) return false;
  const auto known_for = Clock::now() - pulse_.mode_known_since;
  if (pulse_.mode != Mode::off) {
    off_trouble_.clear();
    if (off_ && (worker_saw_off_ || known_for > kLongestWaitForMode)) {
      port_.set_switched_off(off_ = false);
      log::info("listening again; Patroni keeps its direct connections until it is restarted");
    }
    return false;
  }
  worker_saw_off_ = true;
  if (off_) return false;
  if (!config_.fallback) {
    off_trouble_.report(
        "the mode is off, but /etc/hosts gives Patroni no other way to the API server, so it is still "
        "proxied");
    return false;
  }
  const bool connected = pulse_.patroni_connected || relay_.in_use() || spare_.heard().patroni_connected;
  if (connected && known_for < kModeSettlesIn) return false;
  if (!listed()) return true;
  port_.set_switched_off(off_ = true);
  log::info("the mode is off: closing the port, so that Patroni goes to {}", to_string(*config_.fallback));
  return false;
}

void Front::review() {
  note_spare();
  const bool mode_waits = follow_mode();
  port_.review();
  if (off_) {
    port_.close();
  } else if (should_listen_ && port_.open()) {
    port_trouble_.clear("the port is open");
  }

  const bool wrong_socket = worker_ && worker_socket_ != socket_for_worker();
  const bool hand_over = (pulse_.serving && !wrong_socket && !stopping()) || off_;
  const auto spare = spare_.heard();
  relay_.longest_request = std::max<Duration>(timing().retry_timeout, spare::Notice().longest_request);
  const auto ttl = timing().known ? timing().ttl : Duration();
  relay_.follow_ttl(ttl);
  relay_.set_accepting(!pulse_.serving || wrong_socket);
  relay_.hand_over(hand_over, pulse_.listed_until);
  spare_.tell({.silence = timing().longest_silence(),
               .patroni_connected = pulse_.patroni_connected || relay_.in_use(),
               .hand_over = hand_over,
               .listed_until = pulse_.listed_until,
               .longest_request = relay_.longest_request,
               .ttl = ttl,
               .upstream_proved = relay_.upstream_proved});

  const bool ending_waits = (wrong_socket && !worker_may_end()) || (spare.covers && !may_leave());
  const bool hand_over_waits = hand_over && (relay_.wants_lists() || spare.wants_lists);
  briefing_.wants_lists = !listed() && (mode_waits || ending_waits || hand_over_waits);
  briefing_.listening = static_cast<bool>(port_.socket());
  briefing_.relayed = relay_.in_use() || spare.patroni_connected;
  if (worker_) worker_->brief(briefing_);
  if (wrong_socket && worker_may_end()) std::exchange(worker_, std::nullopt)->replace();
  reviewed_.notify();
}

os::Descriptor Front::worker_starts(Worker worker) {
  worker_ = std::move(worker);
  worker_socket_ = socket_for_worker();
  return worker_socket_ != 0 ? net::duplicate(port_.socket()) : os::Descriptor();
}

void Front::worker_ended() {
  worker_.reset();
  worker_saw_off_ = false;
  pulse_ = {.timing = pulse_.timing};
  review();
  relay_.expect_reconnection();
}

void Front::on_pulse(const worker::Pulse& pulse) {
  if (!worker_) return;  // it is being replaced
  pulse_ = pulse;
  relay_.upstream_proved |= pulse.mode.has_value();
  review();
}

void Front::set_gate_trusted(bool trusted) {
  gate_trusted_ = trusted;
  review();
}

Task<> Front::leave() {
  return spare_.leave(config_.shutdown_timeout, [this] { return may_leave(); });
}

}  // namespace hush::supervisor
