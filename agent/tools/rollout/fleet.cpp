#include "tools/rollout/fleet.hpp"

#include <algorithm>
#include <exception>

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
constexpr Duration kWebhookPoll = 2s;

// Hands each entry in turn to `work`, `width` at a time.
class Crew {
 public:
  using Work = Task<> (*)(Context&, Summary&, Entry&);

  Crew(Context& context, Summary& summary, Work work) : context_(context), summary_(summary), work_(work) {}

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
        co_await work_(context_, summary_, entry);
      }
    } catch (const Failure&) {
      error_ = std::current_exception();
    }
    --busy_;
    idle_.notify();
  }

  Context& context_;
  Summary& summary_;
  Work work_;
  std::size_t next_ = 0;
  std::size_t busy_ = 0;
  net::Signal idle_;
  std::exception_ptr error_;
};

Task<> plan_one(Context& context, Summary& /*summary*/, Entry& entry) {
  if (entry.identity.store.empty()) {
    entry.state = State::skipped;
    entry.reason = "its pods run Patroni, but no Endpoints or ConfigMap of Patroni's has their labels";
    co_return;
  }
  const Identity identity = entry.identity;
  const auto is_unexpected = [&](const auto& each) {
    return !unexpected_image(each.second, context.goal).empty();
  };
  for (bool first = true;; first = false) {
    const Cluster cluster = co_await context.observer.look(identity);
    const Admissions admissions = co_await context.observer.admit(cluster, context.goal);
    entry = make_entry(cluster.identity,
                       make_plan(cluster, admissions, context.goal, std::chrono::system_clock::now()));
    const Instant next = Clock::now() + kWebhookPoll;
    if (std::ranges::none_of(admissions, is_unexpected) || next > context.patience) co_return;
    if (first) context.tell(identity, "  waiting: " + entry.reason);
    co_await context.interrupt.sleep_until(next);
  }
}

Task<> wait_for_webhook(Context& context) {
  for (bool first = true;; first = false) {
    const bool changing = co_await context.observer.is_webhook_changing();
    if (!changing) co_return;
    const Instant next = Clock::now() + kWebhookPoll;
    if (next > context.patience)
      throw advice(
          "the webhook has pods of two revisions; finish its upgrade or roll it back, and run again");
    if (first) context.tell(Identity(), "waiting for the webhook's old pods to end");
    co_await context.interrupt.sleep_until(next);
  }
}

Task<> roll_one(Context& context, Summary& summary, Entry& entry) {
  if (entry.state != State::planned) co_return;
  entry.reason.clear();
  if (summary.count(State::failed) + summary.count(State::interrupted) > 0) {
    entry.state = State::not_started;
    co_return;
  }
  Runner runner(context, entry);
  co_await runner.run();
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

Task<Summary> survey(Context& context, std::string only) {
  // A removal must work while the webhook is broken.
  if (!context.goal.remove) co_await wait_for_webhook(context);
  const std::vector<Identity> found = co_await context.observer.discover();
  Summary summary;
  std::vector<std::string> names;
  for (const Identity& identity : found) {
    names.push_back(identity.name);
    if (only.empty() || only == identity.scope || only == identity.name)
      summary.clusters.push_back({.identity = identity});
  }
  if (!only.empty() && summary.clusters.empty()) {
    throw advice("there is no Patroni cluster " + in_quotes(only) + " " + context.session.where() +
                 (names.empty() ? "; try -A" : "; found " + terminal::listing(names)));
  }
  Crew crew(context, summary, plan_one);
  co_await crew.run(kSurveyWidth);
  if (context.goal.remove) {
    const bool whole_scope = only.empty() && context.session.selector().empty();
    const std::vector<Leftover> leftovers = co_await find_leftovers(context.session, summary, whole_scope);
    summary.leftovers = leftovers.size();
  }
  co_return summary;
}

Task<> carry_out(Context& context, Summary& summary, std::size_t parallel, std::string only) {
  co_await context.interrupt.arm();
  Crew crew(context, summary, roll_one);
  co_await crew.run(parallel);
  if (!context.goal.remove || summary.count(State::interrupted) > 0) co_return;
  const bool whole_scope = only.empty() && context.session.selector().empty();
  co_await delete_leftovers(context.session, summary, whole_scope);
}

}  // namespace hush::rollout
