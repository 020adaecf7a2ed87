#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/names.hpp"
#include "tools/doctor/checks.hpp"
#include "tools/doctor/fixes.hpp"
#include "tools/terminal/human.hpp"

namespace hush::doctor {
namespace {

using snapshot::Area;
using snapshot::Fault;
using snapshot::Finding;

std::string check_of(const Finding& finding) {
  using enum Fault;
  // Each check has the faults from its own up to the next one's.
  static const std::map<Fault, const char*> kFirstFaults{{no_pod, "members"},
                                                         {terminating, "patroni"},
                                                         {not_primary, "leader"},
                                                         {not_streaming, "replication"},
                                                         {not_ready, "pods-ready"},
                                                         {patroni_restarts, "patroni"},
                                                         {no_members, "members"},
                                                         {all_down, "patroni"},
                                                         {no_leader, "leader"},
                                                         {no_synchronous_standby, "replication"},
                                                         {service_selector, "services"},
                                                         {not_a_sidecar, "agents-running"},
                                                         {no_report, "reports"},
                                                         {untrusted, "gate"},
                                                         {peer_no_agent, "peers"},
                                                         {switched_off, "hushed"},
                                                         {ignored_setting, "settings"},
                                                         {login_refused, "postgres-login"},
                                                         {unconfined, "confinement"}};
  if (area_of(finding.fault) == Area::sidecar && finding.object == kSpare) return "spares";
  return std::prev(kFirstFaults.upper_bound(finding.fault))->second;
}

// assess() does not see the installation, whose checks report some causes.
bool is_reported_elsewhere(const Finding& finding, const Cluster& cluster, const Facts& facts) {
  const Member* member = cluster.find(finding.member);
  if (finding.fault == Fault::no_report) {
    return facts.snapshot.unread.contains("reports") ||
           facts.is_due_for_removal(facts.locate(cluster, *member)) ||
           (facts.missing_rights &&
            facts.missing_rights->contains({member->pod->name_space, member->pod->service_account}));
  }
  const Member* peer = cluster.find(finding.object);
  return finding.fault == Fault::peer_no_agent && peer != nullptr && peer->pod &&
         ((!peer->has_agent() && facts.locate(cluster, *peer).opted_in) ||
          facts.is_due_for_removal(facts.locate(cluster, *member)));
}

// The findings of all clusters, by check.
class Verdicts {
 public:
  explicit Verdicts(const Facts& facts) : facts_(facts) {
    for (const Cluster& cluster : facts.snapshot.clusters) sort(cluster);
    for (const PatroniPod& each : facts.pods()) {
      if (!each.pod.ready) moot_.insert("pods-ready");
    }
  }

  void note(const std::string& id, Issue issue) { issues_[id].push_back(std::move(issue)); }
  void note_unread(const std::string& id, std::string_view resource) {
    const auto why = facts_.snapshot.unread.find(resource);
    if (why != facts_.snapshot.unread.end()) note(id, unknown(why->second));
  }
  void leave_out_if_clean(const std::string& id) { moot_.insert(id); }
  // Whether a finding says why the cluster's pods are written.
  bool explains_churn(const Cluster& cluster) const { return churning_.contains(&cluster); }

  void add(const std::string& id, std::string claim) {
    if (!issues_[id].empty() || !moot_.contains(id)) checks.push_back({id, std::move(claim), issues_[id]});
  }

  std::vector<Check> checks;

 private:
  void sort(const Cluster& cluster) {
    const auto findings = assess(cluster, {.earlier = cluster.among(facts_.earlier)});
    for (const Finding& each : findings) {
      if (each.secondary || is_reported_elsewhere(each, cluster, facts_)) {
        moot_.insert(check_of(each));
      } else {
        note(check_of(each), with_fix(each, findings, cluster, facts_));
      }
      if (is_outage(each.fault)) moot_.insert("replication");
      if (each.fault >= Fault::not_a_sidecar && each.fault < Fault::ignored_setting && each.object != kSpare)
        churning_.insert(&cluster);
    }
  }

  const Facts& facts_;
  std::map<std::string, Issues> issues_;
  std::set<std::string> moot_;
  std::set<const Cluster*> churning_;
};

std::string who_writes(const churn::ObjectReport& object) {
  const auto names = [](const std::vector<churn::Tally>& tallies) {
    std::vector<std::string> all;
    all.reserve(tallies.size());
    for (const churn::Tally& tally : tallies) all.push_back(tally.name);
    return terminal::listing(all);
  };
  return fmt::format("{} by {}, to {}.", terminal::count(object.writes, "write"), names(object.managers),
                     object.fields.empty() ? "managedFields" : names(object.fields));
}

void add_quiet(Verdicts& verdicts, const Facts& facts) {
  const std::string claim = "Pods with an agent are quiet";
  if (!facts.churn) {
    verdicts.note("quiet", unknown(facts.churn.error().message));
    return verdicts.add("quiet", claim);
  }
  for (const PatroniPod& each : facts.pods_with_agent()) {
    const auto object = std::ranges::find(facts.churn->objects, each.name(), &churn::ObjectReport::name);
    // One write may be a real change, or the one that pod_refresh lets through.
    if (object == facts.churn->objects.end() || object->writes < 2) continue;
    const bool kubelet_writes =
        std::ranges::any_of(each.pod.ours(), [&](const snapshot::Container* container) {
          return container->running_since.value_or(facts.now) + facts.churn->watched >= facts.now;
        });
    if (verdicts.explains_churn(each.cluster) || (kubelet_writes && object->position_writes < 2)) {
      verdicts.leave_out_if_clean("quiet");
    } else if (object->position_writes >= 2) {
      verdicts.note("quiet", {Verdict::failure, each.name(), who_writes(*object),
                              "The metric patroni_hush_patches_passed_total has the reason."});
    } else {
      verdicts.note(
          "quiet",
          {Verdict::warning, each.name(), who_writes(*object),
           "The agent removes only writes of WAL positions. `patroni-hush churn` says more about these."});
    }
  }
  const auto watched = std::chrono::round<std::chrono::seconds>(facts.churn->watched);
  verdicts.add("quiet", claim + " (watched for " + terminal::duration(watched) + ")");
}

}  // namespace

std::vector<Check> check_databases(const Facts& facts) {
  if (facts.snapshot.clusters.empty() && facts.snapshot.strays.empty()) return {};
  Verdicts verdicts(facts);
  for (const Pod& stray : facts.snapshot.strays)
    verdicts.note("members", {Verdict::ok, stray.qualified_name(), std::string(snapshot::kStrayRemark)});
  verdicts.note_unread("members", "statefulsets");
  verdicts.note_unread("leader", "locks");
  const auto unread =
      std::ranges::find_if(facts.snapshot.clusters, [](const Cluster& each) { return !each.services; });
  if (unread != facts.snapshot.clusters.end())
    verdicts.note("services", unknown(unread->services.why_unknown));

  verdicts.add("members", "The StatefulSets have all their pods");
  verdicts.add("patroni", "Patroni and PostgreSQL run in every member");
  verdicts.add("leader", "Each cluster has one leader");
  verdicts.add("replication", "The standbys stream, and keep up");
  verdicts.add("services", "The Services lead to the primary");
  verdicts.add("pods-ready", "The members' pods are Ready");
  return verdicts.checks;
}

std::vector<Check> check_agents(const Facts& facts) {
  const std::vector<PatroniPod> pods = facts.pods_with_agent();
  if (pods.empty()) return {};
  Verdicts verdicts(facts);
  std::set<std::string> reasons;
  bool tells_landlock = false;
  for (const PatroniPod& each : pods) {
    const snapshot::Report* report = each.cluster.believed_report(each.member);
    if (report == nullptr) continue;
    reasons.insert(report->reason);
    tells_landlock = tells_landlock || report->landlock_abi;
    if (report->mode.empty()) continue;
    verdicts.note("settings",
                  {Verdict::ok, each.name(),
                   fmt::format("The mode {} {}, from {}.", report->is_switching_off() ? "is to become" : "is",
                               report->mode, mode_source_in_words(*report))});
  }
  // With nothing to go by, these would pass for no reason.
  if (std::ranges::none_of(pods, [](const PatroniPod& each) { return each.pod.spare.has_value(); }))
    verdicts.leave_out_if_clean("spares");
  for (const char* id : {"gate", "peers", "settings", "hushed"}) {
    if (reasons.empty()) verdicts.leave_out_if_clean(id);
  }
  if (reasons.contains("off") || reasons.contains("relay")) {
    verdicts.leave_out_if_clean("gate");
    verdicts.leave_out_if_clean("peers");
  }
  if (!tells_landlock) verdicts.leave_out_if_clean("confinement");
  verdicts.leave_out_if_clean("postgres-login");
  verdicts.note_unread("reports", "reports");

  verdicts.add("agents-running", "The agents are running");
  verdicts.add("spares", "The spares are running");
  verdicts.add("confinement", "The sidecars are confined as far as their nodes allow");
  verdicts.add("reports", "The agents publish their reports");
  verdicts.add("gate", "Patroni goes through its agent");
  verdicts.add("peers", reasons.contains("observe") ? "The agents can reach each other"
                                                    : "The agents exchange positions");
  verdicts.add("settings", "The agents' settings are valid");
  verdicts.add("postgres-login", "PostgreSQL accepts the agents' logins");
  verdicts.add("hushed", "Nothing else keeps an agent from absorbing");
  add_quiet(verdicts, facts);
  return verdicts.checks;
}

}  // namespace hush::doctor
