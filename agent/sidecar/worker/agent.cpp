#include "sidecar/worker/agent.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "net/certificates.hpp"
#include "sidecar/worker/own_pod.hpp"

namespace hush::worker {
namespace {

// Reading a list takes about three times its size, and the worker has other needs.
Bytes largest_list(std::optional<Bytes> memory_limit) {
  const auto largest = mirror::Source::kLargestList;
  return memory_limit && memory_limit->count > 0 ? Bytes{std::min(largest.count, memory_limit->count / 5)}
                                                 : largest;
}

}  // namespace

Agent::Agent(const Executor& executor, const AgentConfig& config, Inheritance& inheritance, Api api,
             machines::Live& live, model::Pod own, Supervisor supervisor)
    : config_(config),
      live_(live),
      upstream_(api.upstream),
      heartbeat_(std::move(supervisor.heartbeat)),
      state_(config.state_dir),
      tokens_(api.token),
      driver_(executor, std::move(own), live),
      source_(executor, driver_, api.upstream.client(api.token), config.name_space,
              largest_list(config.memory_limit)),
      peer_tls_(or_fail(net::TlsContext::pinned(inheritance.peer_identity))),
      outbound_(executor, driver_, live, peer_tls_),
      dispatcher_(driver_),
      api_servers_(api.client, api.upstream, state_),
      prober_(config.patroni, config.settings.postgres_dsn, driver_, live),
      publisher_(api.client, {config.name_space, config.pod_name, driver_.self().uid}, live, counters_,
                 state_),
      patroni_mode_(inheritance.patroni_mode) {
  api.client.set_extras({.retry = [this, api](const auto&, unsigned status, const auto&, int) {
    tokens_.answered(api.token.authorization(), status);
    return std::nullopt;
  }});
  resolve_settings();
  const machines::Advert advert{net::local_port(inheritance.peers),
                                net::fingerprint(inheritance.peer_identity)};
  inbound_.emplace(executor, std::move(inheritance.peers), driver_, peer_tls_);
  driver_.on<machines::act::AskPatroni>(
      [this, executor](const auto& question) { net::spawn(executor, prober_.ask_for_tag(question.value)); });
  // So the mirror is ready when Patroni comes back, and the peers get answers even if it does not.
  if (auto selector = machines::advertised_selector(driver_.self())) {
    driver_.tell([&](machines::Machine& machine, machines::Turn& turn) {
      machine.mirror.follow(turn, *std::move(selector));
    });
  }

  net::spawn(executor, tend_own_pod(api.client, config, driver_, advert));
  net::spawn(executor, follow_changes());
  net::spawn(executor, api_servers_.run());
  net::spawn(executor, prober_.run([this] { on_findings(); }));
  net::spawn(executor, publisher_.run());

  if (!inheritance.gate) return;
  gate_.emplace(executor, std::move(inheritance.gate),
                gate::Context{config.name_space, config.pod_name,
                              or_fail(net::TlsContext::server(inheritance.gate_identity)), tokens_,
                              api.upstream, dispatcher_, counters_, [this] { api_servers_.wanted(); },
                              [this] {
                                ++rejections_;
                                heartbeat_();
                              }},
                std::move(supervisor.on_accept));
  net::spawn(executor, tokens_.keep_checking(api.upstream.http()));
  gate_->on_patroni_came_or_went = heartbeat_;
}

void Agent::resolve_settings() {
  const auto& config = prober_.findings().config;
  model::Labels section;
  if (config) {
    section = config->hush;
  } else if (patroni_mode_) {
    section["mode"] = name(*patroni_mode_);
  }
  const auto patronis = settings::resolve({}, section, {});
  patroni_mode_ = patronis.mode_source == "patroni" ? std::optional(patronis.settings.mode) : std::nullopt;

  auto resolution =
      settings::resolve(config_.settings, section, driver_.self().hush_annotations, probe::check_dsn);
  if (resolution.settings != live_.settings)
    log::configure(resolution.settings.log_level, resolution.settings.log_format);
  for (const auto& complaint : resolution.complaints) {
    if (std::ranges::count(resolution_.complaints, complaint) == 0) log::warn("{}", complaint);
  }
  resolution_ = std::move(resolution);
  if (resolution_.settings == live_.settings) return;
  live_.settings = resolution_.settings;
  log::info("settings: {}", to_string(live_.settings));
  driver_.tell();
  heartbeat_();
  report();
}

Task<> Agent::follow_changes() {
  for (auto seen = driver_.self().version;;) {
    co_await driver_.changed().wait();
    if (std::exchange(seen, driver_.self().version) != driver_.self().version) resolve_settings();
    if (reported_ && reported_->not_hushed != driver_.machine().absorber.not_hushed()) report();
  }
}

void Agent::on_findings() {
  const auto& findings = prober_.findings();
  if (findings.config && findings.config->timing != live_.timing) {
    live_.timing = findings.config->timing;
    upstream_.follow_timing();
    driver_.tell();
    heartbeat_();
  }
  if (!reported_) reported_.emplace();
  resolve_settings();
  report();
}

// Nothing is published before the first round of probes.
void Agent::report() {
  if (!reported_) return;
  const auto& findings = prober_.findings();
  reported_ = {findings.cluster,
               findings.sample,
               findings.lag,
               driver_.machine().absorber.not_hushed(),
               {live_.settings.mode, resolution_.mode_source, resolution_.complaints, live_.spare,
                live_.settings.lag_threshold, findings.postgres_refusal}};
  for (const auto& peer : driver_.machine().links.peers()) {
    if (peer.absent) reported_->condition.absent_peers.push_back(peer.name);
  }
  publisher_.update(*reported_);
}

void Agent::describe(machines::WorkerHeartbeat& heartbeat) const {
  heartbeat.serving = serving();
  heartbeat.patroni_connected = gate_ && gate_->patroni_connected();
  heartbeat.mode = live_.settings.mode;
  heartbeat.mode_known_since = started_;
  heartbeat.rejections = rejections_;
  heartbeat.patroni_stopped = driver_.machine().bypass.stopped();
  heartbeat.patroni_reported = driver_.self().status.has_value();
  heartbeat.patroni_mode = patroni_mode_;
  heartbeat.settings = live_.settings;
}

void Agent::port_changed(bool accepting) {
  if (gate_) gate_->set_accepting(accepting);
  driver_.tell();
  if (reported_ && reported_->condition.spare != live_.spare) report();
}

}  // namespace hush::worker
