// The worker's metrics. docs/metrics.md describes each of them.
#include "sidecar/worker/agent.hpp"

namespace hush::worker {
namespace {

using metrics::Page;
using Seconds = std::chrono::duration<double>;

void describe_machine(Page& page, const machines::Machine& machine) {
  const auto& obstacle = machine.absorber.not_hushed();
  page.gauge("hushed", "Whether position-only patches are being absorbed.").add(!obstacle);
  if (obstacle) page.gauge("not_hushed", "Why they are not.").add(1, {{"reason", name(obstacle->reason)}});
  page.gauge("mirror_live", "Whether the agent's watch of the cluster's pods is up.")
      .add(machine.mirror.live());

  const auto peers = machine.links.peers();
  page.gauge("peer_link_up", "Whether the link to each peer's agent is connected.");
  for (const auto& peer : peers) page.add(peer.connected, {{"peer", peer.name}});
  page.gauge("peer_absent", "Whether each peer is absent, and so is not waited for.");
  for (const auto& peer : peers) page.add(peer.absent, {{"peer", peer.name}});
  page.gauge("peer_refusal", "The verdict of each peer that refuses this member's positions.");
  for (const auto& peer : peers) {
    if (peer.refusal) page.add(1, {{"peer", peer.name}, {"verdict", name(*peer.refusal)}});
  }

  const auto& counters = machine.absorber.counts();
  page.counter("patches_absorbed_total", "Position-only patches that did not reach the API server.")
      .add(counters.absorbed);
  page.counter("patches_passed_total", "Writes to the pod that were passed to the API server, by reason.");
  for (std::size_t i = 0; i < counters.passed.size(); ++i)
    page.add(counters.passed.at(i), {{"reason", model::kPassReasons.at(i)}});
  for (std::size_t i = 0; i < counters.passed_unhushed.size(); ++i)
    page.add(counters.passed_unhushed.at(i), {{"reason", machines::kReasons.at(i).name}});
  page.counter("relists_total", "Pod watches that were ended so that Patroni lists again.")
      .add(machine.feed.ended_watches());
}

void describe_counters(Page& page, const metrics::Counters& counters) {
  page.counter("publishes_total", "Writes of the Lease or ConfigMap, by reason.");
  for (std::size_t i = 0; i < counters.publishes.size(); ++i)
    page.add(counters.publishes.at(i), {{"reason", reporting::kOccasions.at(i)}});
  page.counter("publish_errors_total", "Failed writes of the Lease or ConfigMap, by cause.")
      .add(counters.publishes_forbidden, {{"cause", "forbidden"}})
      .add(counters.publishes_withdrawn, {{"cause", "withdrawn"}})
      .add(counters.publishes_rejected, {{"cause", "rejected"}})
      .add(counters.publishes_lost, {{"cause", "network"}});

  page.histogram("upstream_request_duration_seconds", "Time from passing a request to the head of its reply.",
                 counters.upstream_seconds);
  page.counter("upstream_errors_total",
               "Passed requests that were dropped because the API server failed, by cause.")
      .add(counters.upstream_unreachable, {{"cause", "connect"}})
      .add(counters.upstream_broken, {{"cause", "broken"}});
  page.counter("lock_requests_dropped_total",
               "Writes of the leader lock and its siblings that got no answer.")
      .add(counters.lock_requests_dropped);
}

void describe_member(Page& page, const probe::Findings& findings, Instant started) {
  const auto& sample = findings.sample;
  page.gauge("member_info", "This member's cluster, role and state.")
      .add(1, {{"cluster", findings.cluster}, {"role", sample.role}, {"state", sample.state}});

  page.gauge("wal_position_bytes", "This member's WAL positions.");
  if (sample.current) page.add(sample.current->offset, {{"kind", "current"}});
  if (sample.received) page.add(sample.received->offset, {{"kind", "received"}});
  if (sample.replayed) page.add(sample.replayed->offset, {{"kind", "replayed"}});
  page.gauge("position_age_seconds",
             "Time since a probe last got a position, or else since the worker started.")
      .add(Seconds(Clock::now() - findings.position_at.value_or(started)).count());
  if (findings.lag) {
    page.gauge("replication_lag_bytes", "WAL that this member has yet to replay.")
        .add(findings.lag->bytes.count);
    page.gauge("replication_lag_seconds", "Time since the oldest of that WAL was first heard of.")
        .add(Seconds(findings.lag->time).count());
  }

  page.gauge("probe_up", "Whether the last probe of each source worked.")
      .add(findings.patroni_up, {{"source", "patroni"}});
  if (findings.postgres_up) page.add(*findings.postgres_up, {{"source", "postgres"}});
}

}  // namespace

void Agent::describe(Page& page) const {
  describe_machine(page, driver_.machine());
  page.gauge("mode", "The mode in force, and where it was set.")
      .add(1, {{"mode", name(live_.settings.mode)}, {"source", resolution_.mode_source}});
  describe_member(page, prober_.findings(), started_);
  describe_counters(page, counters_);
}

}  // namespace hush::worker
