#include "sidecar/supervisor/supervisor.hpp"

#include <csignal>

#include <boost/asio/io_context.hpp>
#include <fcntl.h>
#include <sys/resource.h>

#include "base/version.hpp"
#include "net/backoff.hpp"
#include "sidecar/metrics/endpoint.hpp"
#include "sidecar/supervisor/child.hpp"
#include "sidecar/supervisor/keys.hpp"
#include "sidecar/supervisor/relay.hpp"
#include "sidecar/supervisor/thaw.hpp"
#include "sidecar/supervisor/trust_dir.hpp"

namespace hush::supervisor {
namespace {

// Patroni retries a failed request within a second. That retry must find the relay, in case it was the
// request that brought the worker down.
constexpr Duration kFirstRestartPause = 1s;
// When both its watches break, Patroni can miss the wake-up for its HA loop, which then sleeps until the next
// relist or retry_timeout. A hand-over forces that relist, and must come well before: at retry_timeout, it
// would leave the loop with no cache, and the primary would demote.
constexpr Duration kLongestRestartPause = 2s;
constexpr Duration kStableAfter = 10s;

constexpr Duration kTrustDirEvery = 5s;
// Patroni has gone once it has had no connection for this long.
constexpr Duration kGoneAfter = 1s;

struct Sockets {
  os::Descriptor gate;
  os::Descriptor peers;
  os::Descriptor metrics;
};

os::Descriptor duplicate(const os::Descriptor& descriptor) {
  return os::Descriptor(::fcntl(descriptor.get(), F_DUPFD_CLOEXEC, 0));
}

class Supervisor {
 public:
  Supervisor(const worker::AgentConfig& config, Keys keys, Sockets sockets, bool relay_only)
      : config_(config), keys_(std::move(keys)), sockets_(std::move(sockets)), relay_only_(relay_only) {
    if (!config.trust_dir.empty())
      trust_dir_.emplace(config.trust_dir, config.service_account_dir, keys_.gate.ca);
    if (sockets_.gate) relay_.emplace(executor(), duplicate(sockets_.gate), config.listen);
    if (sockets_.metrics) {
      endpoint_ = metrics::make_endpoint(executor(), duplicate(sockets_.metrics), [this] {
        return metrics::Vitals{
            .ready = trust_.usable, .relaying = relay_.has_value(), .worker_restarts = restarts_};
      });
    }
  }

  Result<> run() {
    if (trust_dir_) trust_ = trust_dir_->sync();
    if (!trust_.usable && !config_.fail_open)
      return Error{"cannot fill the trust dir " + config_.trust_dir.native()};
    stand_in();
    net::spawn(executor(), net::on_termination([this] { terminate(); }));
    net::spawn(executor(), thaw_when_stopped(timing_));
    loop_.poll();  // from here on a SIGTERM is handled
    log::info("patroni-hush {} for pod {}/{}: {}", hush::version(), config_.name_space, config_.pod_name,
              to_string(config_.settings));
    if (!trust_dir_)
      log::warn("without --trust-dir Patroni cannot trust the gate, so its connections are relayed unopened");
    if (trust_dir_) net::spawn(executor(), keep_trust_dir());
    if (!relay_only_) net::spawn(executor(), keep_a_worker());

    // The loop is left for each fork, so that the child is not born inside it.
    for (loop_.run(); !finished_; loop_.run()) {
      forked_ = fork();
      fork_done_.notify();
      loop_.restart();
    }
    if (child_) child_->kill();
    return {};
  }

 private:
  Executor executor() { return loop_.get_executor(); }

  // Takes over the gate's socket and the metrics port.
  void stand_in() {
    pulse_ = {};
    if (endpoint_) endpoint_->set_accepting(true);
    if (!relay_) return;
    // A wrong --upstream must not cut Patroni off, so it comes second until a worker has proved it.
    std::vector<net::Address> upstreams;
    if (config_.upstream_in_environment) upstreams.push_back(*config_.upstream_in_environment);
    if (config_.upstream && config_.upstream != config_.upstream_in_environment) {
      upstreams.insert(upstream_proved_ ? upstreams.begin() : upstreams.end(), *config_.upstream);
    }
    relay_->set_upstreams(std::move(upstreams));
    relay_->start();
  }

  void on_pulse(const worker::Pulse& pulse) {
    if (patroni_connected()) patroni_seen_ = Clock::now();
    pulse_ = pulse;
    timing_ = pulse.timing;
    if (!pulse.serving) return;
    upstream_proved_ = true;
    if (!stopping_) relay_->hand_over();
  }

  Result<Child> fork() {
    // A request to the metrics port can wait the moment that a new worker needs.
    endpoint_->set_accepting(false);
    return Child::fork(executor(), config_,
                       {.gate = trust_.trusts_gate ? duplicate(sockets_.gate) : os::Descriptor(),
                        .peers = duplicate(sockets_.peers),
                        .metrics = duplicate(sockets_.metrics),
                        .gate_identity = keys_.gate.server,
                        .peer_identity = keys_.peer,
                        .token = token_,
                        .timing = timing_,
                        .agent_started = started_,
                        .restarts = restarts_});
  }

  // Returns how the worker ended.
  Task<std::string> run_one_worker() {
    loop_.stop();
    co_await fork_done_.wait();
    if (!*forked_) {
      stand_in();
      co_return forked_->error().message;
    }
    child_ = **std::exchange(forked_, std::nullopt);
    const std::function<void(const worker::Pulse&)> listener = [this](const auto& pulse) { on_pulse(pulse); };
    const bool hung = co_await child_->listen(listener);
    const auto child = *std::exchange(child_, std::nullopt);
    child.kill();
    if (patroni_connected()) patroni_seen_ = Clock::now();
    stand_in();
    const auto ending = co_await child.reap();
    co_return hung ? "the worker stopped responding and was killed" : "the worker " + ending;
  }

  Task<> keep_a_worker() {
    for (net::Backoff backoff(kFirstRestartPause, kLongestRestartPause); !stopping_;) {
      const auto began = Clock::now();
      if (trust_.usable) {
        const auto ending = co_await run_one_worker();
        log::error("{}; relaying until there is another", ending);
        ++restarts_;
      }
      if (Clock::now() - began > kStableAfter) backoff.reset();
      co_await net::sleep(std::min(backoff.next(), timing_.longest_silence()));
    }
  }

  Task<> keep_trust_dir() {
    for (;;) {
      co_await net::sleep(kTrustDirEvery);
      token_.reread();
      const auto before = std::exchange(trust_, trust_dir_->sync());
      // A worker is given the gate, or not, when it starts.
      if (child_ && before.trusts_gate != trust_.trusts_gate) child_->kill();
    }
  }

  bool patroni_connected() const { return pulse_.patroni_connected || (relay_ && relay_->in_use()); }

  void terminate() {
    if (std::exchange(stopping_, true)) {
      finish();  // a second signal means now
    } else {
      net::spawn(executor(), wait_for_patroni_to_go());
    }
  }

  // Patroni's last request releases the leader lock.
  Task<> wait_for_patroni_to_go() {
    if (patroni_connected()) log::info("stopping as soon as Patroni has");
    const auto deadline = Clock::now() + config_.shutdown_timeout;
    while (Clock::now() < deadline) {
      if (patroni_connected()) patroni_seen_ = Clock::now();
      if (!patroni_seen_ || Clock::now() - *patroni_seen_ > kGoneAfter) break;
      co_await net::sleep(50ms);
    }
    finish();
  }

  void finish() {
    finished_ = true;
    loop_.stop();
  }

  boost::asio::io_context loop_{1};
  const worker::AgentConfig& config_;
  Keys keys_;
  Sockets sockets_;
  bool relay_only_;
  Instant started_ = Clock::now();

  kube::Token token_{config_.service_account_dir / "token"};
  std::optional<TrustDir> trust_dir_;
  TrustDir::State trust_{.usable = true};
  std::optional<Relay> relay_;
  std::unique_ptr<net::Listener> endpoint_;

  std::optional<Result<Child>> forked_;
  net::Signal fork_done_;
  std::optional<Child> child_;
  worker::Pulse pulse_;
  rules::Timing timing_;
  std::uint64_t restarts_ = 0;
  bool upstream_proved_ = false;

  std::optional<Instant> patroni_seen_;
  bool stopping_ = false;
  bool finished_ = false;
};

void raise_descriptor_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

Result<> run(worker::AgentConfig config, bool relay_only) {
  std::signal(SIGPIPE, SIG_IGN);
  raise_descriptor_limit();

  std::string failures;
  const auto listen = [&](const net::Address& address) {
    auto socket = net::listen_on(address);
    if (socket) return *std::move(socket);
    failures.append(failures.empty() ? "" : "; ").append(socket.error().message);
    return os::Descriptor();
  };
  // With nowhere to relay to, a closed port sends Patroni the way round.
  Sockets sockets{
      config.upstream ? listen(config.listen) : os::Descriptor(), {}, listen(config.metrics_listen)};
  if (!relay_only) sockets.peers = listen(config.peer_listen);
  if (!failures.empty()) {
    if (!config.fail_open) return Error{failures};
    log::error("{}; running without a worker", failures);
    relay_only = true;
    sockets.peers = os::Descriptor();
  }

  const StateDir state_dir(config.state_dir);
  auto keys = load_or_make_keys(config.state_dir, config.listen.host);
  if (!keys) return keys.error();
  return Supervisor(config, *std::move(keys), std::move(sockets), relay_only).run();
}

}  // namespace hush::supervisor
