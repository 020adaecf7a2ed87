#include "sidecar/worker/worker.hpp"

#include <array>

#include <boost/asio/io_context.hpp>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sidecar/metrics/endpoint.hpp"
#include "sidecar/worker/agent.hpp"
#include "sidecar/worker/own_pod.hpp"

namespace hush::worker {
namespace {

// Patroni is best started once the gate is served, but an API server that is down must not hold it back.
constexpr Duration kLongestHeadStart = 2s;

// The process, from before the API server has been reached: its pulse and its metrics port.
class Worker {
 public:
  Worker(Executor executor, const AgentConfig& config, Inheritance inheritance)
      : executor_(std::move(executor)),
        config_(config),
        inheritance_(std::move(inheritance)),
        live_{config.settings, inheritance_.timing},
        upstream_(*config.upstream, config.listen, config.service_account_dir / "ca.crt", live_.timing),
        client_(net::HttpClient([this] { return dial(); }, to_string(*config.upstream)),
                [this] { return inheritance_.token.authorization(); }),
        endpoint_(metrics::make_endpoint(
            executor_, std::move(inheritance_.metrics), [this] { return vitals(); },
            [this](metrics::Page& page) {
              if (agent_) agent_->describe(page);
            })) {
    endpoint_->set_accepting(true);
    net::spawn(executor_, beat());
    net::spawn(executor_, start());
  }

 private:
  Task<net::Stream> dial() {
    const auto connection = co_await upstream_.connect();
    co_return connection.stream;
  }

  bool serving() const { return agent_ && agent_->serving(); }

  metrics::Vitals vitals() const {
    return {.ready = agent_ || Clock::now() - inheritance_.agent_started > kLongestHeadStart,
            .worker_up = true,
            .relaying = !serving(),
            .worker_restarts = inheritance_.restarts};
  }

  void send_pulse() const {
    const Pulse pulse{live_.timing, serving(), agent_ && agent_->patroni_connected()};
    ::send(inheritance_.pulse.get(), &pulse, sizeof pulse, MSG_DONTWAIT | MSG_NOSIGNAL);
  }

  // A worker that can accept a connection but open none would drop Patroni's requests for ever.
  void check_descriptors() const {
    std::array<os::Descriptor, 2> spare;
    for (auto& descriptor : spare) {
      descriptor = os::Descriptor(::fcntl(inheritance_.pulse.get(), F_DUPFD_CLOEXEC, 0));
      if (!descriptor) throw std::runtime_error(os::errno_error("no descriptor is left").message);
    }
  }

  Task<> beat() {
    for (;;) {
      check_descriptors();
      send_pulse();
      if (agent_) agent_->review();
      co_await beat_now_.wait(Clock::now() + live_.timing.longest_silence() / 3);
    }
  }

  Task<> start() {
    auto own = co_await find_own_pod(client_, config_);
    // Through the relay, Patroni checks the certificate itself.
    upstream_.on_untrusted = [](const std::string& cause) {
      throw std::runtime_error("the API server is no longer trusted: " + cause);
    };
    agent_ = std::make_unique<Agent>(executor_, config_, inheritance_,
                                     Agent::Api{inheritance_.token, upstream_, client_}, live_,
                                     std::move(own), [this] { beat_now_.notify(); });
    beat_now_.notify();
  }

  Executor executor_;
  const AgentConfig& config_;
  Inheritance inheritance_;
  rules::Live live_;
  gate::Upstream upstream_;
  kube::Client client_;
  net::Signal beat_now_;
  std::unique_ptr<Agent> agent_;
  std::unique_ptr<net::Listener> endpoint_;
};

}  // namespace

void run(const AgentConfig& config, Inheritance inheritance) {
  // These are never destroyed: the process ends here, with its tasks still suspended.
  std::optional<boost::asio::io_context> loop;
  std::optional<Worker> worker;
  try {
    loop.emplace(1);
    worker.emplace(loop->get_executor(), config, std::move(inheritance));
    loop->run();
  } catch (const std::exception& error) {
    log::error("the worker stops: {}", error.what());
  }
  ::_exit(1);
}

}  // namespace hush::worker
