#include "sidecar/worker/worker.hpp"

#include <array>

#include <boost/asio/io_context.hpp>
#include <unistd.h>

#include "net/backoff.hpp"
#include "net/channel.hpp"
#include "net/shared_sockets.hpp"
#include "sidecar/metrics/endpoint.hpp"
#include "sidecar/worker/agent.hpp"
#include "sidecar/worker/list_check.hpp"
#include "sidecar/worker/memory_limit.hpp"
#include "sidecar/worker/own_pod.hpp"

namespace hush::worker {
namespace {

// Patroni is best started once the gate is served, but an API server that is down must not hold it back.
constexpr Duration kLongestHeadStart = 2s;
// How long lists that worked are taken to go on working.
constexpr Duration kListsHoldFor = 2s;
constexpr Duration kLongestCheckPause = 5min;

// The process, from before the API server has been reached: its heartbeat and its metrics port.
class Worker {
 public:
  Worker(Executor executor, const AgentConfig& config, Inheritance inheritance)
      : executor_(std::move(executor)),
        config_(config),
        inheritance_(std::move(inheritance)),
        supervisor_(executor_, net::duplicate(inheritance_.supervisor)),
        live_{.settings = config.first_settings(), .timing = inheritance_.timing},
        upstream_(*config.upstream, config.listen, config.service_account_dir / "ca.crt", live_.timing),
        client_(upstream_.client(token_)),
        endpoint_(metrics::make_endpoint(
            executor_, std::move(inheritance_.metrics), [this] { return vitals(); },
            [this](metrics::Page& page) {
              if (agent_) agent_->describe(page);
            })) {
    endpoint_->set_accepting(true);
    take_port_report();
    net::spawn(executor_, beat());
    net::spawn(executor_, follow_supervisor());
    net::spawn(executor_, start());
  }

  // A task has ended with an exception. Returns whether the others can go on.
  bool survive() {
    faulty_ = true;
    beat_now_.notify();
    return agent_ != nullptr;
  }

 private:
  void take_port_report() {
    const auto& port = inheritance_.port;
    live_.spare = port.spare;
    live_.relayed = port.relayed;
    live_.in_path = port.listening || port.relayed || serving();
    live_.untrusted = port.untrusted;
    if (agent_) agent_->port_changed(!port.retiring);
  }

  bool serving() const { return agent_ && agent_->serving(); }

  bool leaving_the_path() const { return live_.settings.mode == settings::Mode::off && config_.fallback; }

  metrics::Vitals vitals() const {
    const auto& port = inheritance_.port;
    const bool in_place = agent_ && !(leaving_the_path() && port.listening);
    return {.ready = in_place || Clock::now() - inheritance_.agent_started > kLongestHeadStart,
            .worker_up = true,
            .relaying = port.relayed || (port.listening && !serving()),
            .worker_restarts = inheritance_.restarts,
            .listening = port.listening,
            .spare = live_.spare,
            .not_hushed = agent_ ? std::nullopt : std::optional(machines::Reason::no_api)};
  }

  void send_heartbeat() const {
    machines::WorkerHeartbeat heartbeat{
        .timing = live_.timing,
        .listed_until = listed_at_fallback_ == leaving_the_path() ? listed_until_ : Instant(),
        .health = health_,
        .patroni_mode = inheritance_.patroni_mode};
    if (agent_) agent_->describe(heartbeat);
    supervisor_.send(to_datagram(heartbeat));
  }

  // A worker that can accept a connection but open none would drop Patroni's requests.
  machines::Health check_health() {
    std::array<os::Descriptor, 3> free;
    for (auto& descriptor : free) descriptor = net::duplicate(inheritance_.supervisor);
    if (!free.back()) {
      shortage_.report(
          os::errno_error("the worker takes no new connections, because no descriptor is left").message);
      return machines::Health::out_of_descriptors;
    }
    shortage_.clear("the worker has descriptors again");
    return faulty_ ? machines::Health::faulty : machines::Health::well;
  }

  // Tells the spare directly that Patroni's connections work, in case the supervisor alone stands still.
  void write_pulse() const {
    if (!serving() || inheritance_.port.relayed) return;
    const auto until = Clock::now() + live_.timing.longest_silence();
    const auto text = std::to_string(until.time_since_epoch() / 1ms);
    std::ignore = ::pwrite(pulse_.get(), text.data(), text.size(), 0);
  }

  Task<> beat() {
    for (;;) {
      health_ = check_health();
      send_heartbeat();
      write_pulse();
      co_await beat_now_.wait(net::next_tick(live_.timing.longest_silence() / 3));
    }
  }

  Task<> follow_supervisor() {
    for (;;) {
      const auto received = co_await supervisor_.receive();
      const auto port = from_datagram<machines::PortReport>(received.text);
      if (!port) ::_exit(1);  // the supervisor has gone
      inheritance_.port = *port;
      take_port_report();
      told_.notify();
    }
  }

  // On a new connection, and to the address at which Patroni would make them.
  Task<> list_as_patroni_would() {
    const bool at_fallback = leaving_the_path();
    std::optional<gate::Upstream> fallback;
    if (at_fallback)
      fallback.emplace(*config_.fallback, config_.listen, config_.service_account_dir / "ca.crt",
                       live_.timing);
    const auto limit = live_.timing.longest_silence();
    auto client = (fallback ? *fallback : upstream_).client(token_, limit);
    const auto selector = agent_->selector();
    co_await check_lists(client, config_.name_space, selector, limit);
    listed_at_fallback_ = at_fallback;
    listed_until_ = Clock::now() + kListsHoldFor;
  }

  Task<> list_when_asked() {
    log::Trouble trouble;
    const std::function<bool()> asked = [this] { return inheritance_.port.wants_lists; };
    std::optional<Instant> failing_since;
    for (net::Backoff backoff(500ms, 5s);;) {
      if (!asked()) failing_since.reset();
      co_await told_.wait_until(asked);
      auto pause = backoff.next();
      try {
        co_await list_as_patroni_would();
        send_heartbeat();
        backoff.reset();
        pause = backoff.next();
        failing_since.reset();
        trouble.clear("lists work again");
      } catch (const Failure& failure) {
        trouble.report(
            fmt::format("leaving Patroni's connections as they are until lists work: {}", failure.what()));
        // The longer a cause has lasted, the longer it is likely to.
        failing_since = failing_since.value_or(Clock::now());
        const bool too_large =
            agent_->list_too_large() || (failure.kind == Failure::Kind::bad_message && failure.status == 413);
        const auto share = std::chrono::floor<Duration>(Clock::now() - *failing_since) / 4;
        pause = too_large ? kLongestCheckPause : std::clamp(share, pause, kLongestCheckPause);
      }
      co_await net::sleep(pause);
    }
  }

  Task<> start() {
    auto own = co_await find_own_pod(client_, config_);
    agent_ = std::make_unique<Agent>(
        executor_, config_, inheritance_, Agent::Api{token_, upstream_, client_}, live_, std::move(own),
        Agent::Supervisor{
            [this] { beat_now_.notify(); },
            [this](const os::Descriptor& connection) { supervisor_.send(kAccepted, connection); }});
    take_port_report();
    net::spawn(executor_, list_when_asked());
    beat_now_.notify();
  }

  Executor executor_;
  const AgentConfig& config_;
  Inheritance inheritance_;
  net::Channel supervisor_;
  machines::Live live_;
  kube::Token token_{config_.service_account_dir / "token"};
  gate::Upstream upstream_;
  kube::Client client_;
  net::Signal beat_now_;
  net::Signal told_;
  std::unique_ptr<Agent> agent_;
  Instant listed_until_;
  bool listed_at_fallback_ = false;
  bool faulty_ = false;
  machines::Health health_ = machines::Health::well;
  log::Trouble shortage_;
  os::Descriptor pulse_ = state::Dir(config_.state_dir).create(state::kWorkerPulse);
  std::unique_ptr<net::Listener> endpoint_;
};

}  // namespace

void run(const AgentConfig& config, Inheritance inheritance) {
  // These are never destroyed: the process ends here, with its tasks still suspended.
  std::optional<boost::asio::io_context> loop;
  std::optional<Worker> worker;
  if (config.memory_limit && config.memory_limit->count > 0) {
    if (const auto limited = limit_memory(*config.memory_limit); !limited)
      log::warn("{}", limited.error().message);
  }
  const auto faults = [](const auto& work) {
    try {
      work();
      return false;
    } catch (const std::exception& error) {
      log::error("the worker has a fault: {}", error.what());
      return true;
    }
  };
  if (faults([&] { worker.emplace(loop.emplace(1).get_executor(), config, std::move(inheritance)); }))
    ::_exit(1);
  while (faults([&] { loop->run(); }) && worker->survive()) continue;
  ::_exit(1);
}

}  // namespace hush::worker
