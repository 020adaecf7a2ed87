#include "tools/snapshot/cluster.hpp"

#include <algorithm>

namespace hush::snapshot {

std::string_view value_of(const Labels& labels, std::string_view key) {
  const auto found = labels.find(key);
  return found == labels.end() ? std::string_view() : found->second;
}

std::vector<const Container*> Pod::ours() const {
  std::vector<const Container*> containers;
  if (spare) containers.push_back(&*spare);
  if (agent) containers.push_back(&*agent);
  return containers;
}

std::chrono::seconds Report::age(WallTime now) const {
  return std::max(std::chrono::floor<std::chrono::seconds>(now - reported_at), 0s);
}

// The margin covers the heartbeat's jitter, a retry, and clocks that differ a little.
bool Report::stale(WallTime now) const {
  return readable && age(now) > heartbeat * 3 / 2 + 10s;
}

const PatroniStatus& Member::status() const {
  static const PatroniStatus kNone;
  if (answer) return *answer;
  return noted ? *noted : kNone;
}

const Member* Cluster::find(std::string_view name) const {
  const auto found = std::ranges::find(members, name, &Member::name);
  return found == members.end() ? nullptr : &*found;
}

const Cluster* Cluster::among(std::span<const Cluster> others) const {
  for (const Cluster& each : others) {
    if (each.identity.name == identity.name && each.identity.name_space == identity.name_space) return &each;
  }
  return nullptr;
}

const Member* Cluster::leader() const {
  if (lock) return find(lock->holder);
  const auto found = std::ranges::find_if(members, [](const Member& member) {
    return member.status().leads() && member.status().state == "running" && member.pod->ready_but_for_us;
  });
  return found == members.end() ? nullptr : &*found;
}

const Report* Cluster::believed_report(const Member& member) const {
  const auto& report = member.report;
  return report && report->readable && !report->stale(read_at) && member.pod->agent->fault.empty() ? &*report
                                                                                                   : nullptr;
}

std::string Cluster::state(const Member& member) const {
  const std::string& own = member.status().state;
  const Report* report = believed_report(member);
  const bool agent_knows_better = !member.answer && report != nullptr && report->state != "unknown" &&
                                  (own == "running" || report->reason == "other_store");
  return agent_knows_better ? report->state : own;
}

bool Cluster::is_absent(const Member& member) const {
  return member.pod && !member.pod->ready && std::ranges::any_of(members, [&](const Member& other) {
           const Report* report = believed_report(other);
           return report != nullptr && std::ranges::count(report->absent_peers, member.name) > 0;
         });
}

bool Cluster::is_synchronous_standby(const Member& member) const {
  return config.synchronous && lock && sync.leader == lock->holder &&
         std::ranges::count(sync.standbys, member.name) > 0;
}

Fact<bool> Cluster::streams(const Member& standby) const {
  const PatroniStatus& status = standby.status();
  if (status.version >= Version{3, 0, 4}) return status.replication_state == "streaming";
  for (const Member& other : members) {
    for (const WalSender& sender : other.status().senders) {
      if (sender.client == standby.name && sender.state == "streaming") return true;
    }
  }
  const Member* sender = find(status.tags.replicate_from);
  if (sender == nullptr) sender = leader();
  if (sender != nullptr && sender != &standby && sender->answer) return false;
  return not_known<bool>("Patroni before 3.0.4 tells only on its REST API whether a standby streams");
}

Fact<Lag> Cluster::lag(const Member& standby) const {
  std::optional<Lsn> head = lock ? lock->position : std::nullopt;
  if (const Member* first = leader(); first != nullptr && first->answer && first->answer->received)
    head = first->answer->replayed.value_or(*first->answer->received);
  const PatroniStatus& status = standby.status();
  std::optional<Lag> measured;
  if (head && status.received) {
    measured = {.replay = distance(status.replayed.value_or(*status.received), *head),
                .receipt = distance(*status.received, *head),
                .of_receipt = !status.replayed};
  }
  if (standby.answer && measured) return *measured;

  const Report* report = believed_report(standby);
  // Under pod-refresh, the annotation of a hushed pod has old positions.
  if (report != nullptr && report->hushed) measured.reset();
  if (standby.listed_lag) measured = standby.listed_lag;
  const bool reported = report != nullptr && report->lag;
  if (measured && (!reported || !measured->of_receipt || measured->replay > *report->lag)) return *measured;
  if (reported) return Lag{.replay = *report->lag, .tolerance = report->lag_threshold};
  return not_known<Lag>("it reports no WAL position, on Patroni's REST API or through its agent");
}

void Snapshot::keep_only(std::string_view name) {
  if (name.empty()) return;
  const auto reports_it = [&](const Member& each) { return each.report && each.report->cluster == name; };
  std::erase_if(clusters, [&](const Cluster& each) {
    return !each.identity.is_called(name) && std::ranges::none_of(each.members, reports_it);
  });
  std::erase_if(orphans, [&](const Report& each) { return each.cluster != name; });
  strays.clear();
}

}  // namespace hush::snapshot
