#include "sidecar/worker/agent.hpp"

#include <algorithm>

#include "net/certificates.hpp"
#include "sidecar/worker/own_pod.hpp"

namespace hush::worker {
namespace {

// After a change of worker, Patroni needs a moment to come back to the gate.
constexpr Duration kTimeToReconnect = 4s;

}  // namespace

Agent::Agent(const Executor& executor, const AgentConfig& config, Inheritance& inheritance, Api api,
             rules::Live& live, rules::Pod own, std::function<void()> pulse)
    : config_(config),
      live_(live),
      pulse_(std::move(pulse)),
      mirror_(api.client, config.name_space, std::move(own)),
      feed_(mirror_, live, counters_, inheritance.restarts > 0),
      peer_tls_(or_fail(net::TlsContext::pinned(inheritance.peer_identity))),
      links_(executor, mirror_, live, peer_tls_),
      absorber_(mirror_, feed_, links_, live, counters_),
      api_servers_(api.client, api.upstream, config.state_dir),
      prober_(config.patroni, config.postgres, mirror_, live),
      publisher_(api.client, config.store, {config.name_space, config.pod_name, mirror_.self().uid},
                 config.min_interval, live, counters_) {
  resolve_settings();
  const peers::Advert advert{net::local_port(inheritance.peers), net::fingerprint(inheritance.peer_identity)};
  receiver_.emplace(executor, std::move(inheritance.peers), peer_tls_, mirror_, feed_,
                    [this](const std::string& uid) { links_.heard_from(uid); });

  net::spawn(executor, tend_own_pod(api.client, config, mirror_, advert));
  net::spawn(executor, follow_annotations());
  net::spawn(executor, mirror_.run());
  net::spawn(executor, feed_.run());
  net::spawn(executor, links_.run());
  net::spawn(executor, api_servers_.run());
  net::spawn(executor, prober_.run([this] { on_findings(); }));
  net::spawn(executor, publisher_.run());

  if (!inheritance.gate) return;
  gate_.emplace(executor, std::move(inheritance.gate),
                gate::Context{config.name_space, config.pod_name,
                              or_fail(net::TlsContext::server(inheritance.gate_identity)), api.token,
                              api.upstream, feed_, absorber_, counters_, [this] { api_servers_.wanted(); }});
  gate_->on_patroni_came_or_went = pulse_;
  gate_->open();
}

void Agent::resolve_settings() {
  const auto& config = prober_.findings().config;
  auto [settings, complaints, mode_source] = rules::resolve(
      config_.settings, config ? config->hush : rules::Labels(), mirror_.self().hush_annotations);
  for (const auto& complaint : complaints) {
    if (std::ranges::find(complaints_, complaint) == complaints_.end()) log::warn("{}", complaint);
  }
  complaints_ = std::move(complaints);
  if (settings == live_.settings) return;
  live_.settings = settings;
  log::info("settings: {}", to_string(settings));
  report();
  mirror_.changed().notify();
}

Task<> Agent::follow_annotations() {
  for (auto seen = mirror_.self().version;;) {
    co_await mirror_.changed().wait();
    if (std::exchange(seen, mirror_.self().version) != mirror_.self().version) resolve_settings();
  }
}

void Agent::on_findings() {
  const auto& findings = prober_.findings();
  if (findings.config && findings.config->timing != live_.timing) {
    live_.timing = findings.config->timing;
    pulse_();
  }
  if (!findings.patroni_up) {
    patroni_up_since_.reset();
  } else if (!patroni_up_since_) {
    patroni_up_since_ = Clock::now();
  }
  probed_ = true;
  resolve_settings();
  report();
}

void Agent::report() {
  const auto& findings = prober_.findings();
  reported_ = absorber_.not_hushed();
  if (probed_)
    publisher_.update({findings.cluster,
                       findings.sample,
                       findings.lag,
                       absorber_.not_hushed(),
                       {.mode = live_.settings.mode, .spare = live_.spare}});
}

void Agent::review() {
  feed_.note_patroni_answers(patroni_up_since_ && Clock::now() - *patroni_up_since_ > kTimeToReconnect);
  absorber_.review();
  if (absorber_.not_hushed() != reported_) report();
  // The verdicts given to peers depend on how long ago Patroni was last seen.
  if (const auto reason = feed_.why_not_showing(); std::exchange(not_showing_, reason) != reason)
    mirror_.changed().notify();
}

}  // namespace hush::worker
