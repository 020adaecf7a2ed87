#include "sidecar/supervisor/supervisor.hpp"

#include <boost/asio/io_context.hpp>

#include "base/version.hpp"
#include "net/backoff.hpp"
#include "sidecar/metrics/endpoint.hpp"
#include "sidecar/spare/process.hpp"
#include "sidecar/supervisor/child.hpp"
#include "sidecar/supervisor/keys.hpp"
#include "sidecar/supervisor/port_keeper.hpp"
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

class Supervisor {
 public:
  Supervisor(const worker::AgentConfig& config, Keys keys, bool relay_only)
      : config_(config), keys_(std::move(keys)), relay_only_(relay_only) {
    if (!config.trust_dir.empty())
      trust_dir_.emplace(config.trust_dir, config.service_account_dir, keys_.gate.ca);
  }

  Result<> run() {
    if (auto listening = listen(); !listening) return listening;
    if (trust_dir_) sync_trust_dir();
    if (!trust_usable_ && !config_.fail_open)
      return Error{"cannot fill the trust dir " + config_.trust_dir.native()};
    net::spawn(executor(), spare::stop_on_signal([this] { return keeper_.leave(); }, [this] { finish(); }));
    net::spawn(executor(), spare::thaw_when_stopped([this] { return keeper_.timing().longest_silence(); }));
    loop_.poll();  // from here on a SIGTERM is handled
    log::info("patroni-hush {} for pod {}/{}: {}", hush::version(), config_.name_space, config_.pod_name,
              to_string(config_.first_settings()));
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

  Result<> listen() {
    std::string failures;
    const auto note = [&](const Error& error) {
      failures.append(failures.empty() ? "" : "; ").append(error.message);
    };
    const auto listen_on = [&](const net::Address& address) {
      auto socket = net::listen_on(address);
      if (!socket) note(socket.error());
      return socket ? *std::move(socket) : os::Descriptor();
    };
    if (const auto opened = keeper_.open(); !opened) note(opened.error());
    metrics_ = listen_on(config_.metrics_listen);
    if (!relay_only_) peers_ = listen_on(config_.peer_listen);
    if (!failures.empty()) {
      if (!config_.fail_open) return Error{failures};
      log::error("{}; running without a worker", failures);
      relay_only_ = true;
      peers_ = os::Descriptor();
    }
    if (!metrics_) return {};
    endpoint_ = metrics::make_endpoint(executor(), net::duplicate(metrics_), [this] { return vitals(); });
    // Otherwise a request can wait the moment that the first worker needs, which knows when Patroni may
    // start.
    endpoint_->set_accepting(relay_only_);
    return {};
  }

  metrics::Vitals vitals() const {
    const auto& port = keeper_.report();
    return {.ready = trust_usable_,
            .relaying = port.listening || port.relayed,
            .worker_restarts = restarts_,
            .listening = port.listening,
            .spare = port.spare,
            .not_hushed = machines::Reason::no_worker};
  }

  Result<> fork() {
    endpoint_->set_accepting(false);
    auto gate = keeper_.worker_starts({.report = [this](const auto& port) { child_->tell(port); },
                                       .replace =
                                           [this] {
                                             replacing_ = child_->well();
                                             child_->kill();
                                           }});
    auto child = Child::fork(executor(), config_,
                             {.gate = std::move(gate),
                              .peers = net::duplicate(peers_),
                              .metrics = net::duplicate(metrics_),
                              .gate_identity = keys_.gate.server,
                              .peer_identity = keys_.peer,
                              .timing = keeper_.timing(),
                              .patroni_mode = keeper_.patroni_mode(),
                              .agent_started = started_,
                              .restarts = restarts_,
                              .port = keeper_.report()});
    if (!child) {
      keeper_.worker_ended();
      return child.error();
    }
    child_ = *std::move(child);
    return {};
  }

  Task<Child::End> run_one_worker() {
    loop_.stop();
    co_await fork_done_.wait();
    if (!forked_) co_return Child::End{machines::Restarts::Ending::crashed, forked_.error().message};
    co_await child_->listen([this](const auto& heartbeat) { keeper_.on_heartbeat(heartbeat); },
                            [this](const auto& connection) { keeper_.on_accept(connection); });
    auto child = *std::exchange(child_, std::nullopt);
    child.kill();
    keeper_.worker_ended();
    endpoint_->set_accepting(!replacing_);
    co_return co_await child.reap();
  }

  Task<> keep_a_worker() {
    co_await keeper_.wait_for_port();
    machines::Restarts history;
    for (net::Backoff backoff(kFirstRestartPause, kLongestRestartPause); !keeper_.stopping();) {
      const auto began = Clock::now();
      bool rest = false;
      if (trust_usable_) {
        const auto end = co_await run_one_worker();
        if (std::exchange(replacing_, false)) continue;
        rest = history.must_rest(end.kind, std::chrono::floor<Duration>(Clock::now() - began));
        log::error("{}{}", end.text,
                   rest ? " again; relaying for five minutes before the next try"
                        : "; relaying until there is another");
        ++restarts_;
      }
      endpoint_->set_accepting(true);
      if (Clock::now() - began > kStableAfter) backoff.reset();
      co_await net::sleep(rest ? machines::Restarts::kRest
                               : std::min(backoff.next(), keeper_.timing().longest_silence()));
    }
    endpoint_->set_accepting(true);
  }

  void sync_trust_dir() {
    const auto state = trust_dir_->sync();
    trust_usable_ = state.usable;
    keeper_.set_ca_installed(state.trusts_gate);
  }

  Task<> keep_trust_dir() {
    for (;;) {
      co_await net::tick(kTrustDirEvery);
      sync_trust_dir();
    }
  }

  void finish() {
    finished_ = true;
    loop_.stop();
  }

  boost::asio::io_context loop_{1};
  const worker::AgentConfig& config_;
  Keys keys_;
  bool relay_only_;
  Instant started_ = Clock::now();

  PortKeeper keeper_{executor(), config_};
  os::Descriptor peers_;
  os::Descriptor metrics_;
  std::unique_ptr<net::Listener> endpoint_;

  std::optional<TrustDir> trust_dir_;
  bool trust_usable_ = true;

  Result<> forked_;
  net::Signal fork_done_;
  std::optional<Child> child_;
  bool replacing_ = false;  // a worker that has done nothing wrong
  std::uint64_t restarts_ = 0;

  bool finished_ = false;
};

}  // namespace

Result<> run(worker::AgentConfig config, bool relay_only) {
  spare::prepare_process("hush-agent");
  const StateDir state_dir(config.state_dir);
  auto keys = load_or_make_keys(config.state_dir, config.listen.host);
  if (!keys) return keys.error();
  std::error_code shows_later;
  std::filesystem::create_directories(config.trust_dir, shows_later);
  auto access = sandbox::for_supervisor(worker_access(config), config.trust_dir);
  access.prunable = {state_dir.temporary().parent_path()};
  sandbox::confine(access);
  return Supervisor(config, *std::move(keys), relay_only).run();
}

}  // namespace hush::supervisor
