#include "tools/snapshot/assess.hpp"

#include <algorithm>
#include <functional>

#include "base/names.hpp"
#include "tools/snapshot/faults.hpp"

namespace hush::snapshot {
namespace {

using enum Fault;
using enum Severity;

// Finds the faults from causes to effects, so that each can be put down to one that was found before it.
class Assessment {
 public:
  Assessment(const Cluster& cluster, const Criteria& criteria) : cluster_(cluster), criteria_(criteria) {}

  std::vector<Finding> run() && {
    for (const Member& member : cluster_.members) judge_containers(member);
    judge_leader();
    judge_standbys();
    judge_services();
    for (const Member& member : cluster_.members) judge_agent(member);
    judge_peers();
    std::vector<Finding> sorted;
    for (const bool of_cluster : {true, false}) {
      std::ranges::copy_if(findings_, std::back_inserter(sorted),
                           [&](const Finding& each) { return each.member.empty() == of_cluster; });
    }
    return sorted;
  }

 private:
  using Test = std::function<bool(const Finding&)>;

  Finding* find(const Test& test) {
    const auto found = std::ranges::find_if(findings_, [&](const Finding& each) {
      return !each.secondary && each.severity != remark && test(each);
    });
    return found == findings_.end() ? nullptr : &*found;
  }

  // What keeps the member's PostgreSQL from running or its pod from being Ready, or null.
  Finding* cause_in(const std::string& name) {
    const Member* member = cluster_.find(name);
    const bool unready = member != nullptr && member->pod && !member->pod->ready;
    return find([&](const Finding& each) {
      return each.member == name &&
             (is_outage(each.fault) || (unready && area_of(each.fault) != Area::agent));
    });
  }

  bool is_out(const Member& member) const {
    return std::ranges::any_of(
        findings_, [&](const Finding& each) { return each.member == member.name && is_outage(each.fault); });
  }

  void add(Finding finding, const Member& member, bool secondary = false) {
    finding.member = member.name;
    finding.secondary = secondary;
    findings_.push_back(std::move(finding));
  }

  // An effect on the database's clients is told with its cause, if that is known.
  void add_effect(Finding effect, Finding* cause) {
    effect.secondary = cause != nullptr;
    if (cause != nullptr) {
      cause->text += " " + effect.text;
      cause->severity = std::max(cause->severity, effect.severity);
    }
    findings_.push_back(std::move(effect));
  }

  void judge_containers(const Member& member) {
    const Found own = member_fault(cluster_, member, criteria_);
    // Containers start in turn, so one of ours that cannot start holds back those after it.
    bool blocked = false;
    for (const Container* container : member.pod ? member.pod->ours() : std::vector<const Container*>()) {
      Found fault = sidecar_fault(cluster_, member, *container);
      if (!fault) continue;
      if (fault->fault == sidecar_down && member.pod->ready) fault->text += " The pod is still Ready.";
      const bool repeats = find([&](const Finding& each) {
                             return each.member == member.name && each.fault == fault->fault &&
                                    member.pod->spare->fault == container->fault &&
                                    member.pod->spare->image == container->image;
                           }) != nullptr;
      const bool waits = fault->fault == sidecar_starting && (blocked || own);
      add(*fault, member, member.pod->terminating || waits || repeats);
      blocked = blocked || fault->fault == sidecar_down || fault->fault == not_a_sidecar;
    }
    if (!own) return;
    add(*own, member, blocked && !member.pod->patroni.running_since && member.pod->patroni.fault.empty());
    if (cluster_.is_absent(member))
      findings_.back().text += " The member is absent: the other agents do not wait for it.";
  }

  // A renewal since the earlier read outweighs the time, which depends on this machine's clock.
  bool has_expired(const Lock& lock) const {
    const Cluster* earlier = criteria_.earlier;
    if (earlier != nullptr && earlier->lock && earlier->lock->renewed != lock.renewed) return false;
    return lock.renewed && *lock.renewed + lock.ttl < cluster_.read_at;
  }

  void judge_leader() {
    const auto& members = cluster_.members;
    if (members.empty())
      return add_effect({no_members, warning, "", "The database is scaled to no members."}, nullptr);
    const bool none_runs = std::ranges::all_of(members, std::bind_front(&Assessment::is_out, this));
    if (none_runs && find([](const Finding& each) { return each.severity == failure; }) != nullptr)
      add_effect({all_down, failure, "", "No member is running, so the database is down."}, nullptr);

    const Member* leader = cluster_.leader();
    const auto has_joined = [](const Member& member) { return !member.status().state.empty(); };
    if (leader == nullptr && (cluster_.lock || std::ranges::any_of(members, has_joined))) {
      findings_.push_back(
          {no_leader, failure, "", "The cluster has no leader, so it takes no writes.", "", none_runs});
    } else if (cluster_.lock && has_expired(*cluster_.lock)) {
      add_effect({lock_expired, failure, "",
                  "The leader lock has expired: " + leader->name + " no longer renews it."},
                 is_out(*leader) && !none_runs ? cause_in(leader->name) : nullptr);
      if (none_runs) findings_.back().secondary = true;
    }
    if (cluster_.config.paused ||
        std::ranges::any_of(members, [](const Member& each) { return each.status().paused; }))
      findings_.push_back({paused, warning, "", "Patroni is paused, so it would not fail over."});
  }

  void judge_standbys() {
    const Member* leader = cluster_.leader();
    if (leader == nullptr) return;
    if (is_out(*leader) || !leader->status().leads()) {
      for (Finding& each : findings_) each.secondary = each.secondary || each.fault == not_streaming;
      return;
    }
    const auto confirms = [](const WalSender& each) {
      return each.sync_state == "sync" || each.sync_state == "quorum";
    };
    const bool has_one = leader->answer ? std::ranges::any_of(leader->answer->senders, confirms)
                                        : !cluster_.sync.standbys.empty();
    if (!cluster_.config.synchronous || has_one) return;
    const bool strict = cluster_.config.strict;
    add_effect(
        {no_synchronous_standby, strict ? failure : warning, "",
         strict ? "There is no synchronous standby, so in synchronous_mode_strict every commit waits."
                : "There is no synchronous standby, so Patroni would not fail over."},
        find([](const Finding& each) { return is_outage(each.fault) || each.fault == not_streaming; }));
  }

  void judge_services() {
    const Member* leader = cluster_.leader();
    if (leader == nullptr || !leader->pod) return;
    for (const Service& service : cluster_.services.value_or(std::vector<Service>())) {
      const Found fault = service_fault(cluster_, service, *leader);
      if (!fault) continue;
      const bool follows = fault->fault == service_unready || is_out(*leader);
      add_effect(*fault, follows ? cause_in(leader->name) : nullptr);
    }
    // Where the Services were not read, it is not known whether any has a selector.
    Finding* cause = leader->pod->ready ? nullptr : cause_in(leader->name);
    if (!cluster_.services && cause != nullptr && !is_outage(cause->fault))
      cause->text += " The primary's pod is not Ready, so a Service that selects it takes no new clients.";
  }

  // Of an agent's container, or of the pod as a whole.
  bool is_disturbed(const std::string& name) {
    return cause_in(name) != nullptr || std::ranges::any_of(findings_, [&](const Finding& each) {
             return each.member == name && area_of(each.fault) == Area::sidecar && each.object == kSidecar;
           });
  }

  void judge_agent(const Member& member) {
    if (!member.has_agent() || !member.pod->agent->running_since) return;
    const bool disturbed = is_disturbed(member.name);
    for (const Finding& fault : agent_faults(cluster_, member)) {
      const bool may_follow =
          fault.fault == no_report || fault.fault == not_hushed || fault.fault == peer_unreachable;
      add(fault, member, disturbed && may_follow);
    }
  }

  // Each member complains of a peer that is in trouble, and that peer's own finding says more.
  void judge_peers() {
    const auto is_complaint = [](const Finding& each) {
      return each.fault >= peer_no_agent && each.fault <= peer_refused;
    };
    for (Finding& complaint : findings_) {
      if (!is_complaint(complaint)) continue;
      const Member* peer = cluster_.find(complaint.object);
      const bool listens = peer != nullptr && peer->report && peer->report->mode == "observe";
      const auto explains = [&](const Finding& each) {
        if (is_complaint(each))
          return &each < &complaint && (each.object == complaint.object ||
                                        (each.fault == complaint.fault && (each.object == complaint.member ||
                                                                           each.member == complaint.object)));
        if (each.fault == switched_off && listens && complaint.fault == peer_unreachable) return false;
        return each.member == complaint.object && area_of(each.fault) == Area::agent &&
               each.fault < ignored_setting;
      };
      if (is_disturbed(complaint.object) || find(explains) != nullptr) complaint.secondary = true;
    }
  }

  const Cluster& cluster_;
  const Criteria& criteria_;
  std::vector<Finding> findings_;
};

}  // namespace

Area area_of(Fault fault) {
  if (fault < no_members) return Area::member;
  if (fault < not_a_sidecar) return Area::cluster;
  return fault < no_report ? Area::sidecar : Area::agent;
}

std::vector<Finding> assess(const Cluster& cluster, const Criteria& criteria) {
  return Assessment(cluster, criteria).run();
}

}  // namespace hush::snapshot
