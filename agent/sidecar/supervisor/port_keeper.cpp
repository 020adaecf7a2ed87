#include "sidecar/supervisor/port_keeper.hpp"

namespace hush::supervisor {
namespace {

using machines::Handover;

constexpr Duration kLongestWaitForPort = 1s;
constexpr Duration kLookForSpareEvery = 250ms;
constexpr Duration kLookForFirstSpareEvery = 1s;

}  // namespace

PortKeeper::PortKeeper(const Executor& executor, const relay::RelayConfig& config)
    : executor_(executor),
      config_(config),
      remembered_(spare::recall(config)),
      holder_(executor, config, Handover::Role::supervisor, remembered_, [this] { review(); }),
      facts_{.has_fallback = config.fallback.has_value()} {}

bool PortKeeper::spare_has_run() const {
  std::error_code absent;
  return !config_.state_dir.empty() && exists(spare::meeting_place(config_.state_dir), absent);
}

Result<> PortKeeper::open() {
  if (!config_.upstream) return {};
  if (remembered_.off) {
    log::info("the mode was off, so the port stays closed");
  } else if (auto opened = holder_.port.open(); !opened && !spare_has_run()) {
    return opened;
  }
  if (spare_has_run()) report_.spare = machines::Spare::down;
  review();
  holder_.relay.expect_reconnection();
  if (!config_.state_dir.empty()) net::spawn(executor_, keep_meeting_spare());
  return {};
}

Task<> PortKeeper::wait_for_port() {
  const std::function<bool()> settled = [this] {
    return remembered_.off || !config_.upstream || holder_.port.socket();
  };
  co_await reviewed_.wait_until(settled, Clock::now() + kLongestWaitForPort);
  if (!settled())
    port_trouble_.report(to_string(config_.listen) + " is taken, and the spare has not passed it");
}

Task<> PortKeeper::keep_meeting_spare() {
  while (!spare_has_run()) co_await net::tick(kLookForFirstSpareEvery);
  for (;;) {
    if (auto channel = net::Channel::connect(executor_, spare::meeting_place(config_.state_dir))) {
      co_await holder_.sibling.talk(*std::move(channel));
    } else {
      report_.spare = machines::Spare::down;
      spare_trouble_.report("the spare is gone");
    }
    co_await net::sleep(kLookForSpareEvery);
  }
}

void PortKeeper::note_spare() {
  const auto state = holder_.sibling.state();
  if (state == spare::Sibling::State::up) {
    report_.spare = machines::Spare::up;
    spare_trouble_.clear("the spare is back");
  } else if (report_.spare == machines::Spare::up) {
    report_.spare = machines::Spare::down;
    spare_trouble_.report(state == spare::Sibling::State::gone ? "the spare is gone" : "the spare is silent");
  }
}

void PortKeeper::review() {
  note_spare();
  const auto orders = holder_.step(facts_);
  if (const auto memory = holder_.handover.memory(); std::exchange(remembered_, memory) != memory) {
    const state::Dir state(config_.state_dir);
    state.mark(state::kOff, memory.off);
    state.mark(state::kUntrusted, memory.untrusted);
  }
  if (holder_.port.socket()) port_trouble_.clear("the port is open");
  if (facts_.worker.mode == settings::Mode::off && !config_.fallback) {
    off_trouble_.report(
        "the mode is off, but /etc/hosts gives Patroni no other way to the API server, so it is still "
        "proxied");
  } else if (facts_.worker.mode) {
    off_trouble_.clear();
  }

  auto& relay = holder_.relay;
  relay.longest_request =
      std::max<Duration>(timing().retry_timeout, spare::SiblingHeartbeat().longest_request);
  const auto ttl = timing().known ? timing().ttl : Duration();
  relay.follow_ttl(ttl);
  holder_.sibling.tell({.silence = timing().longest_silence(),
                        .patroni_connected = facts_.worker.patroni_connected || relay.in_use(),
                        .hand_over = orders.hand_over,
                        .listed_until = orders.listed_until,
                        .longest_request = relay.longest_request,
                        .ttl = ttl,
                        .upstream_proved = relay.upstream_proved,
                        .has_settings = facts_.worker.settings.has_value(),
                        .settings = holder_.settings()});

  report_.wants_lists = orders.wants_lists;
  report_.listening = static_cast<bool>(holder_.port.socket());
  report_.relayed = relay.in_use() || holder_.sibling.heard().patroni_connected;
  report_.untrusted = orders.untrusted;
  report_.retiring = orders.retire_worker;
  if (worker_) worker_->report(report_);
  if (worker_ && orders.replace_worker) std::exchange(worker_, std::nullopt)->replace();
  reviewed_.notify();
}

os::Descriptor PortKeeper::worker_starts(Worker worker) {
  worker_ = std::move(worker);
  facts_.worker_port = holder_.orders().worker_gets_port ? holder_.port.identity() : 0;
  return facts_.worker_port != 0U ? net::duplicate(holder_.port.socket()) : os::Descriptor();
}

void PortKeeper::worker_ended() {
  worker_.reset();
  facts_.worker_port.reset();
  facts_.worker = {.timing = timing(), .patroni_mode = patroni_mode()};
  review();
  holder_.relay.expect_reconnection();
}

void PortKeeper::on_heartbeat(const machines::WorkerHeartbeat& heartbeat) {
  if (!worker_) return;  // it is being replaced
  facts_.worker = heartbeat;
  if (heartbeat.settings) holder_.follow(*heartbeat.settings);
  holder_.relay.upstream_proved |= heartbeat.mode.has_value();
  review();
}

void PortKeeper::set_ca_installed(bool installed) {
  facts_.ca_installed = installed;
  review();
}

}  // namespace hush::supervisor
