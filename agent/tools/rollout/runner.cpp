#include "tools/rollout/runner.hpp"

#include <boost/json/serialize.hpp>
#include <fmt/core.h>

#include "base/names.hpp"
#include "tools/rollout/injection.hpp"
#include "tools/rollout/manifests.hpp"
#include "tools/rollout/trial.hpp"

namespace hush::rollout {
namespace {

namespace json = boost::json;
using Kind = Move::Kind;

constexpr Duration kPoll = 1s;
constexpr Duration kTrialPoll = 250ms;

// Whether it may go better after another look. A 429 is also how a PodDisruptionBudget says no.
bool is_passing(const Failure& failure) {
  if (!failure.refused()) return failure.kind != Failure::Kind::advice;
  return failure.status >= 500 || failure.status == 429 || failure.status == 409 || failure.status == 401;
}

std::string pod_path(JsonView pod) {
  return kube::path("v1", pod.namespace_name(), "pods", pod.name());
}

}  // namespace

Runner::Runner(Context& context, Entry& entry)
    : context_(context),
      session_(context.session),
      entry_(entry),
      lock_(context.session, entry.identity),
      course_(context.goal, entry.planned, Clock::now()) {}

void Runner::end(State state, std::string reason) {
  if (has_ended()) return;
  entry_.state = state;
  entry_.reason = std::move(reason);
}

// A lag that shrinks would otherwise make a line at every look.
void Runner::tell_wait(const std::string& what) {
  if (what == last_wait_ || (!last_wait_.empty() && Clock::now() < last_told_ + 5s)) return;
  last_wait_ = what;
  last_told_ = Clock::now();
  context_.tell(entry_.identity, "  waiting: " + what);
}

Task<> Runner::pause(Duration length) {
  const Instant deadline = Clock::now() + length;
  const bool going = co_await context_.interrupt.sleep_until(deadline);
  if (!going) end(State::interrupted, "");
}

Task<> Runner::run() {
  try {
    const std::string other = co_await lock_.acquire(context_.interrupt);
    co_await pause(0ms);
    if (!other.empty()) end(State::skipped, "another run is working on it (" + other + ")");
    course_ = Course(context_.goal, entry_.planned, Clock::now());
    co_await follow_course();
  } catch (const Failure& failure) {
    end(State::failed, session_.explain(failure));
  }
  co_await lock_.release();
}

Task<> Runner::follow_course() {
  while (!has_ended()) {
    try {
      co_await lock_.renew_if_due();
      co_await make_move();
      continue;
    } catch (const Failure& failure) {
      if (!is_passing(failure) || course_.is_overdue(Clock::now())) throw;
      if (failure.refused(401)) session_.forget_login();
      tell_wait(session_.explain(failure));
    }
    co_await pause(kPoll);
  }
}

Task<> Runner::make_move() {
  Cluster cluster = co_await context_.observer.look(entry_.identity);
  entry_.identity = cluster.identity;
  Move move = course_.decide(cluster, nullptr, Clock::now(), std::chrono::system_clock::now());
  Admissions admissions;
  if (move.kind == Kind::dry_run) {
    admissions = co_await context_.observer.admit(cluster, context_.goal);
    // Again, because a webhook may have taken seconds.
    cluster = co_await context_.observer.look(entry_.identity);
    move = course_.decide(cluster, &admissions, Clock::now(), std::chrono::system_clock::now());
  }
  co_await pause(0ms);
  if (has_ended()) co_return;

  if (move.kind == Kind::try_node) {
    co_await try_node(move.step, cluster, admissions);
  } else if (move.kind == Kind::act) {
    co_await act(move, cluster);
  } else if (move.kind == Kind::undo) {
    co_await set_image(move.step, cluster, false);
    end(State::failed, fmt::format("{}; it was set back to {}", move.text, move.step.image));
  } else if (move.kind == Kind::withdraw) {
    const std::string nobody;
    co_await request_switchover(cluster, nobody);
    end(State::failed, move.text + "; the request was withdrawn");
  } else if (move.kind == Kind::wait || move.kind == Kind::dry_run) {
    if (!move.text.empty()) tell_wait(move.text);
    co_await pause(kPoll);
  } else if (move.kind == Kind::finish) {
    end(State::done, "");
  } else {
    end(move.kind == Kind::fail ? State::failed : State::skipped, move.text);
  }
}

Task<> Runner::check_claims(JsonView pod) {
  for (const JsonView volume : pod["spec"]["volumes"].items()) {
    const std::string name = volume["persistentVolumeClaim"]["claimName"].str();
    if (name.empty()) continue;
    const std::string path = kube::path("v1", pod.namespace_name(), "persistentvolumeclaims", name);
    const json::value claim = co_await get_if_exists(session_, path);
    if (claim.is_null() || JsonView(claim)["metadata"]["deletionTimestamp"].exists())
      throw advice(fmt::format("the volume claim {} would be deleted with {}", name, pod.name()));
  }
}

Task<> Runner::try_node(const Step& step, const Cluster& cluster, const Admissions& admissions) {
  const Member& member = *cluster.find(step.member);
  const std::string node = JsonView(member.pod)["spec"]["nodeName"].str();
  const bool replaces = step.action != Action::upgrade;
  if (replaces) co_await check_claims(member.pod);
  // A removal needs no image, which may be the very thing that is broken. It only asks the scheduler.
  const bool must_run = !step.image.empty();
  const std::string image = must_run ? step.image : our_container(member.pod, kSidecar)["image"].str();
  context_.tell(entry_.identity,
                must_run ? fmt::format("try {} on node {}", image, node) : "try node " + node);

  const std::string pods = kube::path("v1", entry_.identity.name_space, "pods");
  const json::value manifest =
      trial_pod(member, admissions.at(member.name).pod, image, replaces, lock_.lease());
  json::value pod = co_await session_.post(pods, manifest);
  const std::string path = pod_path(pod);
  const Instant start = Clock::now();
  Trial trial;
  while (!has_ended()) {
    trial = judge_trial(pod, must_run, Clock::now() - start, context_.goal.limits.timeout);
    if (trial.ended) break;
    co_await pause(Clock::now() < start + 5s ? kTrialPoll : kPoll);
    co_await lock_.renew_if_due();
    pod = co_await session_.get(path);
  }
  // If this is never reached, the pod goes with the lock.
  co_await evict(pod);
  if (!trial.fault.empty())
    end(State::failed, fmt::format("on node {}, {}; {} was not touched", node, trial.fault, member.name));
  course_.tried(step, Clock::now());
}

Task<> Runner::act(const Move& move, const Cluster& cluster) {
  const Step& step = move.step;
  const JsonView pod = cluster.find(step.member)->pod;
  if (step.action == Action::replace) co_await check_claims(pod);
  co_await lock_.renew();
  // A member that was slow to answer has made the last look old, and no request can have the whole cluster
  // as its precondition.
  const Cluster present = co_await context_.observer.glance(entry_.identity);
  if (fingerprint(present) != fingerprint(cluster)) {
    if (course_.is_overdue(Clock::now())) throw advice("the cluster keeps changing");
    co_return;
  }
  course_.acting(move, cluster);
  try {
    if (step.action == Action::upgrade) {
      co_await set_image(step, cluster, true);
    } else if (step.action == Action::replace) {
      co_await evict(pod);
    } else {
      co_await request_switchover(cluster, move.candidate);
    }
  } catch (const Failure& failure) {
    if (failure.refused() && failure.status < 500) course_.refused(session_.explain(failure));
    throw;
  }
  course_.acted(Clock::now());
  // Patroni may have turned the same switchover down before.
  if (step.action != Action::switch_over || entry_.taken.empty() || entry_.taken.back().action != step.action)
    entry_.taken.push_back(step);
  context_.tell(entry_.identity, describe(step) + (move.candidate.empty() ? "" : " to " + move.candidate));
  last_wait_.clear();
}

Task<> Runner::evict(JsonView pod) {
  const std::string path = pod_path(pod) + "/eviction";
  const json::value eviction = eviction_of(pod);
  try {
    co_await session_.post(path, eviction);
  } catch (const Failure& failure) {
    if (!failure.refused(404)) throw;
  }
}

Task<> Runner::set_image(const Step& step, const Cluster& cluster, bool restarts) {
  const JsonView pod = cluster.find(step.member)->pod;
  const std::string method = "PATCH";
  const std::string path = pod_path(pod);
  const std::string patch = json::serialize(image_patch(pod, step.container, step.image, restarts));
  co_await session_.client().send(method, path, kube::kStrategicMergePatch, patch);
}

Task<> Runner::request_switchover(const Cluster& cluster, const std::string& candidate) {
  const Identity& identity = cluster.identity;
  const bool exists = !cluster.failover.is_null();
  const std::string method = exists ? "PATCH" : "POST";
  const std::string path =
      kube::path("v1", identity.name_space, identity.store, JsonView(cluster.failover).name());
  const std::string_view type = exists ? kube::kMergePatch : kube::kJson;
  const std::string body = json::serialize(switchover_request(cluster, candidate));
  co_await session_.client().send(method, path, type, body);
}

}  // namespace hush::rollout
