#pragma once

#include <functional>
#include <optional>

#include "sidecar/gate/gate.hpp"
#include "sidecar/metrics/page.hpp"
#include "sidecar/mirror/source.hpp"
#include "sidecar/peers/inbound.hpp"
#include "sidecar/peers/outbound.hpp"
#include "sidecar/probe/prober.hpp"
#include "sidecar/publish/publisher.hpp"
#include "sidecar/state/dir.hpp"
#include "sidecar/worker/api_servers.hpp"
#include "sidecar/worker/worker.hpp"

namespace hush::worker {

// The parts of a worker that has found its pod, wired together and running.
class Agent {
 public:
  struct Api {
    kube::Token& token;
    gate::Upstream& upstream;
    kube::Client& client;
  };

  struct Supervisor {
    std::function<void()> heartbeat;  // it should hear from the worker at once
    net::AcceptObserver on_accept;
  };

  Agent(const Executor& executor, const AgentConfig& config, Inheritance& inheritance, Api api,
        machines::Live& live, model::Pod own, Supervisor supervisor);

  // The worker has changed something in Live, or whether the gate is to accept.
  void port_changed(bool accepting);

  bool serving() const { return gate_.has_value(); }
  // Fills in what only this part of the worker knows.
  void describe(machines::WorkerHeartbeat& heartbeat) const;
  bool list_too_large() const { return driver_.machine().mirror.too_large(); }
  // Returns Patroni's selector, which is empty if it is not known.
  std::string selector() const {
    return model::to_selector(driver_.machine().mirror.selector().value_or(model::Labels()));
  }

  void describe(metrics::Page& page) const;

 private:
  Task<> follow_changes();
  void resolve_settings();
  void on_findings();
  void report();

  const AgentConfig& config_;
  machines::Live& live_;
  gate::Upstream& upstream_;
  std::function<void()> heartbeat_;
  state::Dir state_;
  metrics::Counters counters_;
  gate::Tokens tokens_;
  mirror::Driver driver_;
  mirror::Source source_;
  net::TlsContext peer_tls_;
  peers::Outbound outbound_;
  gate::Dispatcher dispatcher_;
  ApiServerFinder api_servers_;
  probe::Prober prober_;
  publish::Publisher publisher_;
  std::optional<peers::Inbound> inbound_;
  std::optional<gate::Gate> gate_;

  Instant started_ = Clock::now();
  std::uint64_t rejections_ = 0;
  settings::Resolution resolution_;
  std::optional<settings::Mode> patroni_mode_;
  std::optional<reporting::MemberReport> reported_;
};

}  // namespace hush::worker
