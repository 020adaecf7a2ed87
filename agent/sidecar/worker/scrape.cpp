// The worker's metrics. docs/metrics.md describes each of them.
#include "sidecar/worker/agent.hpp"

namespace hush::worker {
namespace {

using metrics::Page;
using Seconds = std::chrono::duration<double>;

void describe_counters(Page& page, const metrics::Counters& counters) {
  page.counter("patches_absorbed_total", "Position-only patches that did not reach the API server.")
      .add(counters.absorbed);
  page.counter("patches_passed_total", "Writes to the pod that were passed to the API server, by reason.");
  for (std::size_t i = 0; i < counters.passed.size(); ++i)
    page.add(counters.passed.at(i), {{"reason", rules::kReasons.at(i).name}});
  page.counter("relists_total", "Pod watches that were ended so that Patroni lists again.")
      .add(counters.relists);

  page.counter("publishes_total", "Writes of the Lease or ConfigMap, by reason.");
  for (std::size_t i = 0; i < counters.publishes.size(); ++i)
    page.add(counters.publishes.at(i), {{"reason", rules::kOccasions.at(i)}});
  page.counter("publish_errors_total", "Failed writes of the Lease or ConfigMap, by cause.")
      .add(counters.publishes_forbidden, {{"cause", "forbidden"}})
      .add(counters.publishes_rejected, {{"cause", "rejected"}})
      .add(counters.publishes_lost, {{"cause", "network"}});

  page.histogram("upstream_request_duration_seconds", "Time from passing a request to the head of its reply.",
                 counters.upstream_seconds);
  page.counter("upstream_errors_total",
               "Passed requests that were dropped because the API server failed, by cause.")
      .add(counters.upstream_unreachable, {{"cause", "connect"}})
      .add(counters.upstream_broken, {{"cause", "broken"}});
}

void describe_member(Page& page, const probe::Findings& findings) {
  const auto& sample = findings.sample;
  page.gauge("member_info", "This member's cluster, role and state.")
      .add(1, {{"cluster", findings.cluster}, {"role", sample.role}, {"state", sample.state}});

  page.gauge("wal_position_bytes", "This member's WAL positions.");
  if (sample.current) page.add(sample.current->offset, {{"kind", "current"}});
  if (sample.received) page.add(sample.received->offset, {{"kind", "received"}});
  if (sample.replayed) page.add(sample.replayed->offset, {{"kind", "replayed"}});
  if (findings.position_at) {
    page.gauge("position_age_seconds", "Time since a probe last got a position.")
        .add(Seconds(Clock::now() - *findings.position_at).count());
  }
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
  const auto& obstacle = absorber_.not_hushed();
  page.gauge("hushed", "Whether position-only patches are being absorbed.").add(!obstacle);
  if (obstacle) page.gauge("not_hushed", "Why they are not.").add(1, {{"reason", name(obstacle->reason)}});
  page.gauge("mirror_live", "Whether the agent's watch of the cluster's pods is up.").add(mirror_.live());
  page.gauge("peer_link_up", "Whether the link to each peer's agent is connected.");
  for (const auto& [peer, up] : links_.states()) page.add(up, {{"peer", peer}});

  describe_member(page, prober_.findings());
  describe_counters(page, counters_);
}

}  // namespace hush::worker
