#include "tools/status/health.hpp"

#include "base/text.hpp"
#include "tools/terminal/human.hpp"

namespace hush::status {

std::string process_fault(const PodSummary& pod) {
  if (!pod.patroni_down.empty()) return "Patroni's container is not running (" + pod.patroni_down + ").";
  if (pod.state.empty()) return "Patroni has not joined its cluster.";
  if (pod.state == "unknown") return "Patroni or PostgreSQL does not answer.";
  if (pod.state != "running") return "PostgreSQL is not running: its state is " + in_quotes(pod.state) + ".";
  return "";
}

std::string replication_fault(const PodSummary& pod) {
  if (!process_fault(pod).empty() || pod.replication.empty() || pod.replication == kStreaming ||
      pod.replication == kReplicationUnknown) {
    return "";
  }
  if (pod.replication == kNotStreaming) return "The standby is not streaming.";
  return pod.may_use_archive ? "" : "The standby is not streaming: it is " + pod.replication + ".";
}

std::string lag_fault(std::uint64_t lag_bytes) {
  constexpr std::uint64_t kTolerated = 16 << 20;  // what `rollout` takes for caught up
  return lag_bytes > kTolerated ? "The standby is " + terminal::bytes(lag_bytes) + " behind." : "";
}

std::string effect_on_clients(const PodSummary& pod) {
  return pod.leads() ? "This is the primary and its pod is not Ready, so new clients are cut off wherever a "
                       "Service selects it."
                     : "The pod is not Ready, so a Service that selects it sends it no new clients.";
}

bool is_live_leader(const PodSummary& pod) {
  const bool unready_by_us = pod.agent_down || pod.spare_down;
  return pod.leads() && process_fault(pod).empty() && (pod.ready || unready_by_us);
}

}  // namespace hush::status
