#include "tools/rollout/fleet.hpp"

#include <algorithm>

#include <boost/json/serialize.hpp>

#include "base/names.hpp"
#include "base/text.hpp"
#include "tools/cluster/requests.hpp"
#include "tools/rollout/admitter.hpp"
#include "tools/rollout/manifests.hpp"
#include "tools/snapshot/report.hpp"
#include "tools/terminal/human.hpp"

namespace hush::rollout {
namespace {

namespace json = boost::json;

constexpr std::size_t kSurveyWidth = 8;
constexpr Duration kPlanPoll = 2s;

// What has to be watched for a while before the cluster can be planned for.
std::optional<std::string> open_question(const Context& context, const Cluster& cluster, const Plan& plan) {
  const bool patient = Clock::now() + kPlanPoll < context.patience;
  if (patient && plan.obstacle && plan.obstacle->kind == Obstacle::Kind::other_image)
    return plan.obstacle->text;
  for (const Member& member : cluster.members) {
    if (!member.has_agent()) continue;
    if (context.goal.removes() && !is_patroni_down(cluster, member) &&
        context.observer.may_be_abandoned(cluster))
      return "to see whether any member takes the leader lock";
    const auto awaits = [&](const Container* container) { return awaits_restart(*member.pod, *container); };
    if (patient && std::ranges::any_of(member.pod->ours(), awaits) &&
        !cluster.about(member).restarts_sidecars && !ignores_upgrade(cluster, member, context.goal.limits))
      return "to see whether the kubelet restarts a sidecar for its new image";
  }
  return std::nullopt;
}

// The databases are asked only where a pod would be replaced, or where a delay could pass for a fault.
bool needs_database(const Cluster& cluster, const Admissions& admissions, Goal goal) {
  if (std::exchange(goal.in_place_only, true)) return false;
  const Plan plan = make_plan(cluster, admissions, goal);
  return !plan.later.empty() || (plan.opted_in && !goal.removes() && plan.settings.empty() &&
                                 plan.steps.empty() && !find_troubles(cluster, goal.limits).empty());
}

Task<> settle_plan(Context& context, Entry& entry) {
  const Identity identity = entry.identity;
  const auto depth = context.goal.in_place_only ? Observer::Depth::kubelets : Observer::Depth::patroni;
  for (bool first = true;; first = false) {
    Cluster cluster = co_await context.observer.read(identity, depth);
    const Admissions admissions = co_await admit(context.reader, cluster, context.goal);
    if (needs_database(cluster, admissions, context.goal))
      co_await context.observer.ask_database(cluster, true);
    entry = make_entry(cluster.identity, make_plan(cluster, admissions, context.goal));
    const std::optional<std::string> question = open_question(context, cluster, entry.plan);
    if (!question) co_return;
    if (first) context.tell(identity, "  waiting: " + *question);
    co_await context.interrupt.sleep_until(Clock::now() + kPlanPoll);
  }
}

Task<> plan_one(Context& context, Entry& entry) {
  try {
    if (entry.state == State::planned) co_await settle_plan(context, entry);
  } catch (const Failure& failure) {
    // A right that only this cluster needs must not stop the others.
    if (!failure.refused(403)) throw;
    entry.state = State::skipped;
    entry.reason = context.session.explain(failure);
  }
}

// Whether pods from two revisions of the webhook's Deployment may answer. `helm upgrade --wait` returns while
// the old ones are still terminating, and the API server goes on using its connections to them.
Task<bool> is_webhook_changing(cluster::Session& session) {
  const std::string query = "?labelSelector=" + net::percent_encode("app.kubernetes.io/name=patroni-hush");
  json::value list = co_await get_if_allowed(session, kube::path("v1", "", "pods") + query);
  // The chart's Job runs beside them.
  if (list.is_null())
    list = co_await get_if_allowed(session, kube::path("v1", session.default_namespace(), "pods") + query);
  std::map<std::string, std::string_view> revisions;
  for (const JsonView pod : JsonView(list)["items"].items()) {
    const std::string_view phase = pod["status"]["phase"].text();
    const std::string_view revision = pod.label("pod-template-hash").text();
    // One that has outlived its grace period is on a node that was lost.
    const auto end = pod["metadata"]["deletionTimestamp"].time();
    if (revision.empty() || phase == "Failed" || phase == "Succeeded" ||
        (end && *end < std::chrono::system_clock::now()))
      continue;
    const std::string release = pod.namespace_name() + "/" + pod.label("app.kubernetes.io/instance").str();
    if (revisions.emplace(release, revision).first->second != revision) co_return true;
  }
  co_return false;
}

Task<> wait_for_webhook(Context& context) {
  for (bool first = true; co_await is_webhook_changing(context.session); first = false) {
    const Instant next = Clock::now() + kPlanPoll;
    if (next > context.patience)
      throw advice(
          "the webhook has pods of two revisions; finish its upgrade or roll it back, and run again");
    if (first) context.tell(Identity(), "waiting for the webhook's old pods to end");
    co_await context.interrupt.sleep_until(next);
  }
}

struct Progress {
  // When the pause after the last cluster ends.
  Instant next_start;
  std::vector<const Entry*> running;
};

Task<> roll_one(Context& context, const Summary& summary, const Pace& pace, Progress& progress,
                Entry& entry) {
  if (!entry.has_work()) co_return;
  entry.reason.clear();
  const auto is_over = [&] {
    return summary.count(State::interrupted) > 0 || (summary.count(State::failed) > 0 && !pace.keep_going);
  };
  const auto is_in_the_way = [&](const Entry* other) { return must_take_turns(entry, *other); };
  bool going = true;
  if (!is_over() && Clock::now() < progress.next_start)
    context.tell(entry.identity,
                 "  waiting: the pause of " + terminal::duration(pace.pause) + " between clusters");
  while (going && !is_over() &&
         (Clock::now() < progress.next_start || std::ranges::any_of(progress.running, is_in_the_way)))
    going = co_await context.interrupt.sleep_until(std::max(progress.next_start, Clock::now() + 200ms));
  if (is_over() || !going) {
    entry.state = is_over() ? State::not_started : State::interrupted;
    co_return;
  }
  progress.running.push_back(&entry);
  Runner runner(context, entry);
  co_await runner.run();
  std::erase(progress.running, &entry);
  if (runner.has_acted()) progress.next_start = Clock::now() + pace.pause;
  if (entry.state == State::done) context.tell(entry.identity, "done");
  if (!entry.reason.empty()) context.tell(entry.identity, "stopped: " + entry.reason);
}

// Counts the reports whose pods are gone or have no agent. Zalando's way of deleting pods orphans them.
Task<> sweep_reports(cluster::Session& session, Summary& summary, bool whole_scope, bool deletes) {
  summary.leftovers = 0;
  for (const snapshot::ReportStore& store : snapshot::kReportStores) {
    const kube::Collection reports{kube::path(store.group_version, session.name_space(), store.resource),
                                   snapshot::kReportSelector};
    const json::array objects = co_await session.list(reports);
    for (const JsonView object : objects) {
      const auto report = snapshot::parse_report(object);
      const auto is_about = [&](const Entry& entry) {
        return entry.identity.name_space == report->name_space && entry.identity.scope == report->cluster;
      };
      if (!report || !(whole_scope || std::ranges::any_of(summary.clusters, is_about))) continue;
      const json::value pod = co_await cluster::get_if_exists(
          session, kube::path("v1", report->name_space, "pods", report->name));
      if (!image_of(pod, kSidecar).empty()) continue;
      ++summary.leftovers;
      if (!deletes) continue;
      const std::string path =
          kube::path(store.group_version, report->name_space, store.resource, object.name());
      try {
        co_await session.client().send("DELETE", path, kube::kJson,
                                       json::serialize(delete_unchanged(object)));
        ++summary.leftovers_deleted;
      } catch (const Failure& failure) {
        if (!failure.refused(404) && !failure.refused(409)) throw;
      }
    }
  }
}

Task<Summary> choose_clusters(Context& context, std::string only) {
  const snapshot::Snapshot found = co_await context.reader.read();
  for (const auto& [resource, why] : found.unread) {
    if (resource != "reports") throw advice(why);
  }
  Summary summary;
  std::vector<std::string> names;
  for (const snapshot::Cluster& each : found.clusters) {
    const bool has_run =
        std::ranges::any_of(each.members, [](const Member& one) { return one.noted.has_value(); });
    // Pods with an agent and no trace of Patroni concern only a removal.
    const bool is_stuck = context.goal.removes() && std::ranges::any_of(each.members, &Member::has_agent);
    if (each.members.empty() || !(each.lock || has_run || is_stuck)) continue;
    names.push_back(each.identity.name);
    if (!only.empty() && !each.identity.is_called(only)) continue;
    Entry& entry = summary.clusters.emplace_back(Entry{.identity = each.identity});
    if (each.lock || !has_run) continue;
    entry.state = State::skipped;
    entry.reason = "its pods run Patroni, but " + each.lock.why_unknown;
  }
  if (!only.empty() && summary.clusters.empty()) {
    throw advice("there is no Patroni cluster " + in_quotes(only) + " " + context.session.where() +
                 (names.empty() ? "; try -A" : "; found " + terminal::listing(names)));
  }
  co_return summary;
}

}  // namespace

bool must_take_turns(const Entry& one, const Entry& other) {
  return one.identity.name_space == other.identity.name_space &&
         (one.identity.scope == other.identity.scope || (one.plan.shares_quota && other.plan.shares_quota));
}

Task<Summary> survey(Context& context, Pace pace, std::string only) {
  // A removal must work while the webhook is broken.
  if (!context.goal.removes()) co_await wait_for_webhook(context);
  Summary summary = co_await choose_clusters(context, only);
  const std::function<Task<>(std::size_t)> plan = [&](std::size_t i) {
    return plan_one(context, summary.clusters[i]);
  };
  co_await cluster::in_parallel(summary.clusters.size(), kSurveyWidth, plan);
  std::size_t changed = 0;
  for (Entry& entry : summary.clusters) {
    if (!entry.has_work() || entry.planned().empty() || ++changed <= pace.max_clusters) continue;
    entry = {entry.identity, State::not_started, "--max-clusters leaves it for another run"};
  }
  if (context.goal.removes())
    co_await sweep_reports(context.session, summary, only.empty() && !context.session.selects(), false);
  co_return summary;
}

Task<> carry_out(Context& context, Summary& summary, Pace pace, std::string only) {
  co_await context.interrupt.arm();
  Progress progress;
  const std::function<Task<>(std::size_t)> roll = [&](std::size_t i) {
    return roll_one(context, summary, pace, progress, summary.clusters[i]);
  };
  co_await cluster::in_parallel(summary.clusters.size(), pace.parallel, roll);
  if (context.goal.removes() && summary.count(State::interrupted) == 0)
    co_await sweep_reports(context.session, summary, only.empty() && !context.session.selects(), true);
}

}  // namespace hush::rollout
