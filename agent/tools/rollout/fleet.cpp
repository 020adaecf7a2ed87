#include "tools/rollout/fleet.hpp"

#include <algorithm>
#include <exception>
#include <functional>

#include <boost/asio/this_coro.hpp>
#include <boost/json/serialize.hpp>

#include "base/names.hpp"
#include "base/text.hpp"
#include "tools/rollout/injection.hpp"
#include "tools/rollout/manifests.hpp"
#include "tools/terminal/human.hpp"

namespace hush::rollout {
namespace {

namespace json = boost::json;

constexpr std::size_t kSurveyWidth = 8;
constexpr Duration kPlanPoll = 2s;

// Hands each entry in turn to `work`, `width` at a time.
class Crew {
 public:
  using Work = std::function<Task<>(Entry&)>;

  Crew(Summary& summary, Work work) : summary_(summary), work_(std::move(work)) {}

  Task<> run(std::size_t width) {
    const auto executor = co_await boost::asio::this_coro::executor;
    busy_ = std::min(width, summary_.clusters.size());
    for (std::size_t i = busy_; i > 0; --i) net::spawn(executor, serve());
    while (busy_ > 0) co_await idle_.wait();
    if (error_) std::rethrow_exception(error_);
  }

 private:
  Task<> serve() {
    try {
      while (!error_ && next_ < summary_.clusters.size()) {
        Entry& entry = summary_.clusters[next_++];
        co_await work_(entry);
      }
    } catch (const Failure&) {
      error_ = std::current_exception();
    }
    --busy_;
    idle_.notify();
  }

  Summary& summary_;
  Work work_;
  std::size_t next_ = 0;
  std::size_t busy_ = 0;
  net::Signal idle_;
  std::exception_ptr error_;
};

// What has to be watched for a while before the cluster can be planned for, or "".
std::string_view open_question(const Context& context, const Cluster& cluster) {
  for (const Member& member : cluster.members) {
    if (context.goal.removes() && has_agent(member.pod) && !is_patroni_down(cluster, member) &&
        context.observer.may_be_abandoned(cluster))
      return "to see whether any member takes the leader lock";
    const bool restarting = awaits_restart(member.pod, kSpare) || awaits_restart(member.pod, kSidecar);
    if (restarting && !member.restarts_sidecars && Clock::now() < context.patience &&
        !ignores_upgrade(member, context.goal.limits, std::chrono::system_clock::now()))
      return "to see whether the kubelet restarts a sidecar for its new image";
  }
  return "";
}

Task<> settle_plan(Context& context, Entry& entry) {
  const Identity identity = entry.identity;
  const auto is_unexpected = [&](const auto& each) {
    return !unexpected_image(each.second, context.goal).empty();
  };
  for (bool first = true;; first = false) {
    const Cluster cluster = co_await context.observer.look(identity);
    const Admissions admissions = co_await context.admitter.admit(cluster);
    entry = make_entry(cluster.identity,
                       make_plan(cluster, admissions, context.goal, std::chrono::system_clock::now()));
    const Instant next = Clock::now() + kPlanPoll;
    const std::string question(open_question(context, cluster));
    if (question.empty() && (std::ranges::none_of(admissions, is_unexpected) || next > context.patience))
      co_return;
    if (first) context.tell(identity, "  waiting: " + (question.empty() ? entry.reason : question));
    co_await context.interrupt.sleep_until(next);
  }
}

Task<> plan_one(Context& context, Entry& entry) {
  if (entry.identity.key.empty()) {
    entry.state = State::skipped;
    entry.reason = "its pods run Patroni, but no Endpoints or ConfigMap of Patroni's has their labels";
    co_return;
  }
  try {
    co_await settle_plan(context, entry);
  } catch (const Failure& failure) {
    // A right that only this cluster needs must not stop the others.
    if (!failure.refused(403)) throw;
    entry.state = State::skipped;
    entry.reason = context.session.explain(failure);
  }
}

void leave_for_later(Summary& summary, std::size_t max_clusters) {
  std::size_t changed = 0;
  for (Entry& entry : summary.clusters) {
    if (entry.state == State::planned && !entry.planned.empty() && ++changed > max_clusters) {
      entry = {.identity = entry.identity,
               .state = State::not_started,
               .reason = "--max-clusters leaves it for another run"};
    }
  }
}

Task<> wait_for_webhook(Context& context) {
  for (bool first = true;; first = false) {
    const bool changing = co_await context.observer.is_webhook_changing();
    if (!changing) co_return;
    const Instant next = Clock::now() + kPlanPoll;
    if (next > context.patience)
      throw advice(
          "the webhook has pods of two revisions; finish its upgrade or roll it back, and run again");
    if (first) context.tell(Identity(), "waiting for the webhook's old pods to end");
    co_await context.interrupt.sleep_until(next);
  }
}

// `next_start` is when the pause after the last cluster ends.
Task<> roll_one(Context& context, const Summary& summary, const Pace& pace, Instant& next_start,
                Entry& entry) {
  if (entry.state != State::planned) co_return;
  entry.reason.clear();
  const auto is_over = [&] {
    return summary.count(State::interrupted) > 0 || (summary.count(State::failed) > 0 && !pace.keep_going);
  };
  bool going = true;
  if (!is_over() && Clock::now() < next_start) {
    context.tell(entry.identity,
                 "  waiting: the pause of " + terminal::duration(pace.pause) + " between clusters");
    going = co_await context.interrupt.sleep_until(next_start);
  }
  if (is_over() || !going) {
    entry.state = is_over() ? State::not_started : State::interrupted;
    co_return;
  }
  Runner runner(context, entry);
  co_await runner.run();
  if (runner.has_acted()) next_start = Clock::now() + pace.pause;
  if (entry.state == State::done) context.tell(entry.identity, "done");
  if (!entry.reason.empty()) context.tell(entry.identity, "stopped: " + entry.reason);
}

struct Leftover {
  std::string path;
  std::string options;
};

// The reports whose pods are gone or have no agent. Zalando's way of deleting pods orphans them.
Task<std::vector<Leftover>> find_leftovers(cluster::Session& session, const Summary& summary,
                                           bool whole_scope) {
  std::vector<Leftover> leftovers;
  for (const status::StoreResource& store : status::kStores) {
    const kube::Collection reports{kube::path(store.group_version, session.name_space(), store.resource),
                                   status::report_selector()};
    const json::array objects = co_await session.list(reports);
    for (const JsonView object : objects) {
      const auto report = status::read_member(object);
      if (!report) continue;
      const bool chosen = std::ranges::any_of(summary.clusters, [&](const Entry& entry) {
        return entry.identity.name_space == report->name_space && entry.identity.scope == report->cluster;
      });
      if (!chosen && !whole_scope) continue;
      const std::string path = kube::path("v1", report->name_space, "pods", report->name);
      const json::value pod = co_await get_if_exists(session, path);
      // One that was added by hand may be a regular container.
      if (has_agent(pod) || JsonView(pod)["spec"]["containers"].find("name", kSidecar).exists()) continue;
      leftovers.push_back({kube::path(store.group_version, report->name_space, store.resource, object.name()),
                           json::serialize(delete_unchanged(object))});
    }
  }
  co_return leftovers;
}

Task<> delete_leftovers(cluster::Session& session, Summary& summary, bool whole_scope) {
  const std::vector<Leftover> leftovers = co_await find_leftovers(session, summary, whole_scope);
  summary.leftovers = leftovers.size();
  const std::string method = "DELETE";
  for (const Leftover& leftover : leftovers) {
    try {
      co_await session.client().send(method, leftover.path, kube::kJson, leftover.options);
      ++summary.leftovers_deleted;
    } catch (const Failure& failure) {
      if (!failure.refused(404) && !failure.refused(409)) throw;
    }
  }
}

}  // namespace

Task<Summary> survey(Context& context, Pace pace, std::string only) {
  // A removal must work while the webhook is broken.
  if (!context.goal.removes()) co_await wait_for_webhook(context);
  const std::vector<Identity> found = co_await context.observer.discover();
  Summary summary;
  std::vector<std::string> names;
  for (const Identity& identity : found) {
    // Pods with an agent and no trace of Patroni concern only a removal.
    if (identity.store.empty() && !identity.stateful_sets.empty() && !context.goal.removes()) continue;
    names.push_back(identity.name);
    if (only.empty() || only == identity.scope || only == identity.name)
      summary.clusters.push_back({.identity = identity});
  }
  if (!only.empty() && summary.clusters.empty()) {
    throw advice("there is no Patroni cluster " + in_quotes(only) + " " + context.session.where() +
                 (names.empty() ? "; try -A" : "; found " + terminal::listing(names)));
  }
  Crew crew(summary, [&](Entry& entry) { return plan_one(context, entry); });
  co_await crew.run(kSurveyWidth);
  leave_for_later(summary, pace.max_clusters);
  if (context.goal.removes()) {
    const bool whole_scope = only.empty() && context.session.selector().empty();
    const std::vector<Leftover> leftovers = co_await find_leftovers(context.session, summary, whole_scope);
    summary.leftovers = leftovers.size();
  }
  co_return summary;
}

Task<> carry_out(Context& context, Summary& summary, Pace pace, std::string only) {
  co_await context.interrupt.arm();
  Instant next_start;
  Crew crew(summary, [&](Entry& entry) { return roll_one(context, summary, pace, next_start, entry); });
  co_await crew.run(pace.parallel);
  if (!context.goal.removes() || summary.count(State::interrupted) > 0) co_return;
  const bool whole_scope = only.empty() && context.session.selector().empty();
  co_await delete_leftovers(context.session, summary, whole_scope);
}

}  // namespace hush::rollout
