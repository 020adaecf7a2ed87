#include "tools/doctor/fixes.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/names.hpp"

namespace hush::doctor {
namespace {

using snapshot::Fault;
using snapshot::Finding;

// Writes the fix for one finding.
class Advisor {
 public:
  Advisor(const Finding& finding, const Cluster& cluster, const Facts& facts)
      : finding_(finding), cluster_(cluster), facts_(facts), member_(cluster.find(finding.member)) {
    // A fault of the cluster shows in its leader's log, or else in any member's.
    if (member_ == nullptr) member_ = cluster.leader();
    for (const Member& each : cluster.members) {
      if (finding.member.empty() && (member_ == nullptr || !member_->pod)) member_ = &each;
    }
  }

  std::string fix() const {
    using enum Fault;
    switch (finding_.fault) {
      case no_pod:
        return "The cause is among the events in " + kubectl("describe statefulset " + member_->set->name) +
               ".";
      case no_members:
        return "If it is not meant to be shut down, scale it up.";
      case terminating:
      case sidecar_starting:
        return "If that lasts, see " + describe() + ".";
      case unscheduled:
      case not_ready:
        return "See " + describe() + ", and check its node.";
      case all_down:
      case lock_expired:
        return see_patroni() + " " + way_out();
      case second_primary:
        return "Keep clients away from it. " + see_patroni();
      case paused:
        return "When the maintenance is over, run " + in_patroni("patronictl resume") + ".";
      case streaming_unknown:
        return "Ask for the permission to get pods/proxy, and let the API server reach that port.";
      case replay_paused:
        return "Find out who paused it, and why. Then run `select pg_wal_replay_resume()` on that standby.";
      case behind:
        return "Look for a query that holds up replay, a full disk or a slow network. " + see_patroni();
      case no_synchronous_standby:
        return "Bring back a standby that streams and has no tag nosync.";
      case service_selector:
        return "Correct the selector with " + kubectl("edit service " + finding_.object) +
               ". Patroni's role label says master before version 4, and primary from then on.";
      case service_port:
        return "Correct the port with " + kubectl("edit service " + finding_.object) + ".";
      case service_endpoints:
        return "If that lasts, check kube-controller-manager. " + see_patroni();
      case service_to_standby:
        return "Patroni has not corrected the pod's role label. " + see_patroni();
      case peer_no_member:
      case service_to_stray:
        return "If that pod is a copy for debugging, remove it with " +
               kubectl("delete pod " + finding_.object) + ".";
      case not_a_sidecar:
        return std::string(kFixForRestartPolicy);
      case sidecar_down:
      case spare_silent:
      case sidecar_restarts:
        return mend_sidecar();
      default:
        return area_of(finding_.fault) == snapshot::Area::agent ? agent_fix() : see_patroni();
    }
  }

  std::string let_clients_in(const std::string& service) const {
    return "Let them in at once with " +
           kubectl("patch service " + service + R"( -p '{"spec":{"publishNotReadyAddresses":true}}')") +
           ", and set the field back later. If an operator undoes that, switch over. Our webhook keeps such "
           "a pod "
           "Ready, unless it is down or webhook.keepPodsReady is off.";
  }

  void explain_blocked_path(Issue& issue) const {
    const Member* peer = cluster_.find(finding_.object);
    if (peer == nullptr || !peer->pod) return;
    const JsonView theirs = facts_.manifest(peer->pod->uid);
    issue.problem.pop_back();
    issue.problem += fmt::format(" on port {}.", peer_port(theirs));
    issue.fix =
        fmt::format("Allow TCP port {} between the cluster's pods, both ways. If the path is open, see {}.",
                    peer_port(theirs), logs(peer->name, kSidecar));
    const auto network = facts_.networks.find(cluster_.identity.name_space);
    if (network == facts_.networks.end() || !network->second) return;
    for (const Issue& closed :
         closed_peer_port(*network->second, facts_.manifest(member_->pod->uid), theirs)) {
      issue.problem += " " + closed.problem;
      issue.fix = closed.fix;
      issue.manifests.insert(issue.manifests.end(), closed.manifests.begin(), closed.manifests.end());
    }
  }

 private:
  std::string kubectl(const std::string& words) const {
    return fmt::format("`kubectl -n {} {}`", cluster_.identity.name_space, words);
  }
  std::string logs(const std::string& pod, std::string_view container, bool previous = false) const {
    return kubectl(fmt::format("logs {} -c {}{}", pod, container, previous ? " --previous" : ""));
  }
  std::string describe() const { return kubectl("describe pod " + member_->name); }
  std::string in_patroni(std::string_view command) const {
    return kubectl(fmt::format("exec {} -c {} -- {}", member_->name,
                               member_->pod ? member_->pod->patroni.name : "patroni", command));
  }

  std::string see(const snapshot::Container& container) const {
    const bool has_log = (container.running_since || container.last_exit || container.restarts > 0) &&
                         container.fault.find("Image") == std::string::npos && container.fault != "Completed";
    const bool previous =
        finding_.fault == Fault::sidecar_restarts || finding_.fault == Fault::patroni_restarts;
    return "See " + (has_log ? logs(member_->name, container.name, previous) : describe()) + ".";
  }
  std::string see_patroni() const {
    return member_->pod ? see(member_->pod->patroni) : "Start with the missing pods.";
  }

  std::string way_out() const {
    std::vector<std::string> names;
    for (const Member& each : cluster_.members) {
      if (each.has_agent()) names.push_back(each.name);
    }
    if (names.empty()) return "No pod has an agent, so the cause lies elsewhere.";
    return fmt::format(
        "To rule the agent out, run {}, which you can undo at no cost. The last resort is the mode off: "
        "coming back "
        "from it needs a restart of each member, and so a switchover.",
        kubectl(fmt::format("annotate pod {} patroni-hush/mode=relay --overwrite", fmt::join(names, " "))));
  }

  // An image other than the container's own that is likely to work, or "".
  std::string better_image(const snapshot::Container& broken) const {
    for (const Member& each : cluster_.members) {
      if (!each.pod) continue;
      for (const snapshot::Container* other : each.pod->ours()) {
        if (other->running_since && other->image != broken.image) return other->image;
      }
    }
    return facts_.image == broken.image ? "" : facts_.image;
  }

  std::string mend_sidecar() const {
    const snapshot::Container& broken =
        finding_.object == kSpare ? *member_->pod->spare : *member_->pod->agent;
    if (const std::string image = better_image(broken); !image.empty()) {
      return see(broken) + " Another image needs no restart of PostgreSQL: " +
             kubectl(fmt::format("set image pod {} {}={}", member_->name, broken.name, image)) + ".";
    }
    if (!member_->set || cluster_.leader() == nullptr || member_ == cluster_.leader()) return see(broken);
    return see(broken) + " If the cluster can spare this standby for a moment, " +
           kubectl("delete pod " + member_->name) + " gives it a new pod.";
  }

  std::string agent_fix() const {
    using enum Fault;
    switch (finding_.fault) {
      case unreadable_report:
        return "If it was edited, the next heartbeat mends it. If the agent is newer than this program, "
               "upgrade "
               "this program.";
      case untrusted:
        return "Take `kubernetes.cacert` out of Patroni's configuration, and then re-create the pods. If it "
               "has "
               "to stay, opt them out.";
      case bypassed:
        return "Restart Patroni with " + rollout_command(cluster_) +
               (member_ == cluster_.leader() ? ", which switches over first."
                                             : ", which needs no switchover for a standby.");
      case peer_no_agent:
        return "A cluster falls quiet only once every member has an agent.";
      case peer_refused:
        return "The cause is in " + logs(finding_.object, kSidecar) + ".";
      case switched_off:
        return "When you are ready, set the mode to hush in " + mode_source_in_words(*member_->report) + "." +
               (member_->report->reason == "off"
                    ? " After the mode off, Patroni must also restart: " + rollout_command(cluster_) +
                          " does that, with a switchover."
                    : " That needs no restart.");
      case switching_off:
        return "The agent waits until lists work at the API server's real address. " +
               see(*member_->pod->agent);
      case ignored_setting:
        return "Correct it, or remove it.";
      case login_refused:
        return "Correct the role, its password or pg_hba.conf. Or set `postgres` to off: the agent needs "
               "only "
               "Patroni's REST API.";
      case unconfined:
        return "";
      default:
        return see(*member_->pod->agent);
    }
  }

  const Finding& finding_;
  const Cluster& cluster_;
  const Facts& facts_;
  const Member* member_;  // whose pod the commands name
};

}  // namespace

Issue with_fix(const Finding& finding, const std::vector<Finding>& all, const Cluster& cluster,
               const Facts& facts) {
  const Advisor advisor(finding, cluster, facts);
  Issue issue{
      static_cast<Verdict>(finding.severity),
      cluster.identity.name_space + "/" + (finding.member.empty() ? cluster.identity.name : finding.member),
      finding.text, advisor.fix()};
  if (finding.fault == Fault::peer_unreachable) advisor.explain_blocked_path(issue);
  const auto cut_off = std::ranges::find(all, Fault::service_unready, &Finding::fault);
  if (finding.fault == Fault::sidecar_down && cut_off != all.end() &&
      finding.member == cluster.leader()->name)
    issue.fix = advisor.let_clients_in(cut_off->object) + " " + issue.fix;
  return issue;
}

std::string rollout_command(const Cluster& cluster, std::string_view flags) {
  return fmt::format("`patroni-hush rollout {} -n {}{}{}`", cluster.identity.name,
                     cluster.identity.name_space, flags.empty() ? "" : " ", flags);
}

std::string mode_source_in_words(const snapshot::Report& report) {
  if (report.mode_source == "annotation") return "the pod's annotation patroni-hush/mode";
  if (report.mode_source == "patroni") return "hush.mode in Patroni's configuration";
  return "the chart's value agent.mode, or the agent's flag";
}

std::string fix_for_skip(std::string_view reason) {
  static const std::map<std::string_view, std::string_view> kFixes{
      {"no_patroni", "Add a preset for these pods to the chart's values, then re-create them."},
      {"unsupported_operator", "There is none for this operator. Opt the pods out."},
      {"other_store", "None is needed: such a Patroni does not write its pod. Opt the pods out."},
      {"ambiguous_container",
       "Add that annotation where the operator takes it from, then re-create the pods."},
      {"runtime_class",
       "Try the sysctl in a test pod of that class. Add the annotation if the pod starts, or else opt the "
       "pods out."},
      {"limit_range", "Raise the LimitRange's maximum for a pod, or lower the pod's own resources."},
      {"host_network", "Take the pods off the host's network, or opt them out."},
      {"port_taken",
       "Move the agent's ports in the chart's values, or free the port, then re-create the pods."},
      {"no_token", "Let the pods mount their service account's token, then re-create them."},
      {"bad_annotation", "Correct the annotation where the operator takes it from, then re-create the pods."},
  };
  const auto fix = kFixes.find(reason.substr(0, reason.find(':')));
  return std::string(fix == kFixes.end() ? "Remove that from the pods' template, then re-create them."
                                         : fix->second);
}

}  // namespace hush::doctor
