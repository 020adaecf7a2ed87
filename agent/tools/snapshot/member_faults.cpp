#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "tools/snapshot/faults.hpp"
#include "tools/terminal/human.hpp"

namespace hush::snapshot {
namespace {

using enum Fault;
using enum Severity;

// How long a new pod's containers may take to start, and then Patroni to write its first status.
constexpr auto kTimeToStart = 2min;
constexpr auto kTimeToJoin = 20s;
// The kubelet forgets its back-off once a container has run for this long.
constexpr Duration kCrashLoopMemory = 10min;
// Patroni's states that end by themselves, however long that takes.
constexpr auto kPassingStates = std::to_array<std::string_view>(
    {"creating replica", "initializing new cluster", "running custom bootstrap script", "restarting"});

Finding found(Fault fault, Severity severity, std::string text) {
  return {.fault = fault, .severity = severity, .text = std::move(text)};
}

Found pod_fault(const Member& member, WallTime now) {
  if (!member.pod) return found(no_pod, failure, "The pod does not exist.");
  const Pod& pod = *member.pod;
  if (pod.terminating) return found(terminating, warning, "The pod is being deleted.");
  if (!pod.unschedulable.empty())
    return found(unscheduled, failure, "The pod cannot be scheduled: " + pod.unschedulable);
  if (!pod.patroni.fault.empty())
    return found(patroni_down, failure, "Patroni's container is not running (" + pod.patroni.fault + ").");
  if (pod.patroni.running_since) return std::nullopt;
  const bool is_new = now < pod.created + kTimeToStart;
  return found(is_new ? starting : patroni_down, is_new ? warning : failure,
               "Patroni's container has not started.");
}

Found process_fault(const Cluster& cluster, const Member& member) {
  const Pod& pod = *member.pod;
  const std::string state = cluster.state(member);
  const bool is_new = pod.patroni.restarts == 0 && cluster.read_at < *pod.patroni.running_since + kTimeToJoin;
  if (state.empty() && !pod.agent && pod.ready && !cluster.lock) {
    return found(
        state_unknown, Severity::unknown,
        "Patroni has written no status and cannot be asked. It is down, or it keeps its state outside "
        "Kubernetes.");
  }
  if (state.empty())
    return found(is_new ? starting : not_joined, is_new ? warning : failure,
                 "Patroni has not joined its cluster.");
  if (state == "unknown") return found(postgres_down, failure, "PostgreSQL does not answer its Patroni.");
  if (state != "running") {
    const bool passes = std::ranges::count(kPassingStates, state) > 0 || (is_new && state == "starting");
    return found(passes ? starting : postgres_down, passes ? warning : failure,
                 "PostgreSQL is not running: its state is " + in_quotes(state) + ".");
  }
  const auto answers = [](const Member& other) { return other.answer.has_value(); };
  if (member.silent && std::ranges::any_of(cluster.members, answers))
    return found(patroni_silent, failure,
                 "Patroni does not answer on its REST API, though other members do.");
  return std::nullopt;
}

// A standby replays only whole records, and an idle primary's last one may not have been sent yet. So it is
// stuck only if it stood still, short of where the leader had been, while the leader moved on.
bool is_stuck(const Cluster& cluster, const Member& standby, const Cluster& earlier) {
  const Member* before = earlier.find(standby.name);
  const Member* leader = cluster.leader();
  const Member* leader_before = earlier.find(leader->name);
  if (before == nullptr || leader_before == nullptr) return false;
  if (!standby.answer || !before->answer || !leader->answer || !leader_before->answer) return false;
  const auto position = standby.delayed == true ? &PatroniStatus::received : &PatroniStatus::replayed;
  const auto head = leader_before->answer->received;
  return *standby.answer.*position == *before->answer.*position && *standby.answer.*position < head &&
         head < leader->answer->received;
}

Found stream_fault(const Cluster& cluster, const Member& standby) {
  const PatroniStatus& status = standby.status();
  const Fact<bool> streams = cluster.streams(standby);
  const bool may_use_archive = status.leads() || status.tags.nostream;
  if (streams == true || (may_use_archive && (!streams || !status.replication_state.empty())))
    return std::nullopt;
  if (!streams) return found(streaming_unknown, Severity::unknown, streams.why_unknown + ".");
  // After a restart or a switchover, PostgreSQL starts no WAL receiver until it has replayed what it has.
  if (standby.delayed == true)
    return found(not_streaming, remark,
                 "The standby is delayed, and receives no WAL until it has replayed its own.");
  return found(not_streaming, failure,
               "The standby is not streaming" +
                   (status.replication_state.empty() ? "." : ": it is " + status.replication_state + "."));
}

Found replay_fault(const Cluster& cluster, const Member& standby, const Criteria& criteria) {
  const PatroniStatus& status = standby.status();
  const Fact<Lag> lag = cluster.lag(standby);
  const bool delayed = standby.delayed == true;
  Bytes gap;
  if (lag) gap = delayed ? lag->receipt.value_or(Bytes()) : lag->replay;
  const std::string behind_by = terminal::bytes(gap.count) + " behind";
  if (status.replay_paused)
    return found(replay_paused, warning,
                 "The standby's replay is paused" + (gap > Bytes() ? ", " + behind_by : "") + ".");
  if (gap > criteria.max_lag) return found(behind, warning, "The standby is " + behind_by + ".");

  const auto timeline = cluster.leader()->status().timeline;
  if (!delayed && timeline && status.timeline && status.timeline != timeline)
    return found(wrong_timeline, warning, "The standby is not on the leader's timeline.");
  if (criteria.earlier != nullptr && cluster.streams(standby) == true &&
      is_stuck(cluster, standby, *criteria.earlier))
    return found(behind, warning, "The standby is behind, and made no progress during the watch.");
  return std::nullopt;
}

Found role_fault(const Cluster& cluster, const Member& member, const Criteria& criteria) {
  const PatroniStatus& status = member.status();
  const Member* leader = cluster.leader();
  if (leader == nullptr || status.state.empty()) return std::nullopt;
  if (&member == leader) {
    if (!status.leads())
      return found(not_primary, failure, "It holds the leader lock, but does not run as the primary.");
    return status.role == "primary" ? std::nullopt : stream_fault(cluster, member);
  }
  // On a node that was lost, the former leader's annotation stays as it was.
  if (status.leads() && !member.answer && !member.pod->ready_but_for_us) return std::nullopt;
  if (status.leads())
    return found(second_primary, failure,
                 "It runs as a primary too, beside the leader " + leader->name + ".");

  Found stream = stream_fault(cluster, member);
  if (stream && (stream->severity == failure || (stream->severity == remark && !status.replay_paused)))
    return stream;
  const Found replay = replay_fault(cluster, member, criteria);
  return replay ? replay : stream;
}

}  // namespace

bool is_outage(Fault fault) {
  return fault <= patroni_silent;
}

Found restart_fault(Fault fault, const Container& container, std::string_view title, WallTime now) {
  const Container::Exit last = container.last_exit.value_or(Container::Exit());
  const auto up =
      std::chrono::floor<std::chrono::seconds>(now - container.running_since.value_or(WallTime()));
  // A crash loop's runs are about equally long.
  if (container.restarts < 3 || container.has_new_image ||
      up > std::clamp<Duration>(2 * last.ran_for, kCrashLoopMemory, 1h))
    return std::nullopt;
  return Finding{.fault = fault,
                 .severity = up < std::max<Duration>(2 * last.ran_for, 1min) ? failure : warning,
                 .text = fmt::format("{} container runs, but has restarted {} times, most recently {} ago{}.",
                                     title, container.restarts, terminal::duration(up),
                                     last.reason.empty() ? "" : " (" + last.reason + ")"),
                 .object = container.name};
}

Found member_fault(const Cluster& cluster, const Member& member, const Criteria& criteria) {
  if (Found fault = pod_fault(member, cluster.read_at)) return fault;
  // As on a lost node, where Patroni is not the cause.
  if (member.silent && cluster.is_absent(member))
    return found(not_ready, failure, "The pod is not Ready, and cannot be reached.");
  if (Found fault = process_fault(cluster, member)) return fault;
  Found role = role_fault(cluster, member, criteria);
  if (role && role->fault != streaming_unknown) return role;
  // A readiness probe may fail for as long as a standby is delayed.
  if (!member.pod->ready_but_for_us)
    return found(not_ready, member.answer && member.delayed == true ? remark : warning,
                 "The pod is not Ready.");
  if (Found fault = restart_fault(patroni_restarts, member.pod->patroni, "Patroni's", cluster.read_at))
    return fault;
  const Report* report = cluster.believed_report(member);
  if (!member.answer && report != nullptr && report->state == "unknown")
    return found(state_unknown, warning, "Neither Patroni nor PostgreSQL answers the agent.");
  return role;
}

}  // namespace hush::snapshot
