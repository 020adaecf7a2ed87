#pragma once

#include <functional>
#include <optional>

#include "sidecar/gate/gate.hpp"
#include "sidecar/metrics/page.hpp"
#include "sidecar/peers/receiver.hpp"
#include "sidecar/probe/prober.hpp"
#include "sidecar/publish/publisher.hpp"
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

  // `pulse` is called when the supervisor should hear from the worker at once.
  Agent(const Executor& executor, const AgentConfig& config, Inheritance& inheritance, Api api,
        rules::Live& live, rules::Pod own, std::function<void()> pulse);

  // Whatever depends on the passing of time. Call it about once a second.
  void review();

  bool serving() const { return gate_.has_value(); }
  bool patroni_connected() const { return gate_ && gate_->patroni_connected(); }

  void describe(metrics::Page& page) const;

 private:
  Task<> follow_annotations();
  void resolve_settings();
  void on_findings();
  void report();

  const AgentConfig& config_;
  rules::Live& live_;
  std::function<void()> pulse_;
  metrics::Counters counters_;
  mirror::Mirror mirror_;
  mirror::Feed feed_;
  net::TlsContext peer_tls_;
  peers::Links links_;
  gate::Absorber absorber_;
  ApiServerFinder api_servers_;
  probe::Prober prober_;
  publish::Publisher publisher_;
  std::optional<peers::Receiver> receiver_;
  std::optional<gate::Gate> gate_;
  std::vector<std::string> complaints_;
  std::optional<Instant> patroni_up_since_;
  std::optional<rules::Reason> not_showing_;
  std::optional<rules::Obstacle> reported_;
  bool probed_ = false;
};

}  // namespace hush::worker
