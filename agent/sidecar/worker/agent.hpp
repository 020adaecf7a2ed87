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
#include "sidecar/worker/absorbed_file.hpp"
#include "sidecar/worker/api_servers.hpp"
#include "sidecar/worker/worker.hpp"

namespace hush::worker {

// In the state dir, once Patroni has listed through the gate.
inline constexpr std::string_view kSelectorFile = "selector";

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
        machines::Live& live, model::Pod own, std::function<void()> pulse);

  // Looks at what the worker has changed in Live. Call it about once a second.
  void review();

  bool serving() const { return gate_.has_value(); }
  bool patroni_connected() const { return gate_ && gate_->patroni_connected(); }

  void describe(metrics::Page& page) const;

 private:
  void resume_mirror();
  Task<> follow_changes();
  void resolve_settings();
  void on_findings();
  void report();

  const AgentConfig& config_;
  machines::Live& live_;
  gate::Upstream& upstream_;
  std::function<void()> pulse_;
  metrics::Counters counters_;
  mirror::Driver driver_;
  mirror::Source source_;
  net::TlsContext peer_tls_;
  peers::Outbound outbound_;
  gate::Desk desk_;
  ApiServerFinder api_servers_;
  probe::Prober prober_;
  publish::Publisher publisher_;
  AbsorbedFile absorbed_;
  std::optional<peers::Inbound> inbound_;
  std::optional<gate::Gate> gate_;

  Instant started_ = Clock::now();
  settings::Resolution resolution_;
  std::optional<model::Labels> kept_selector_;
  std::optional<reporting::MemberReport> reported_;
};

}  // namespace hush::worker
