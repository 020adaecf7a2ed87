#include "tools/rollout/runner.hpp"

#include <boost/json/serialize.hpp>
#include <fmt/core.h>

#include "base/json_edit.hpp"
#include "tools/rollout/injection.hpp"
#include "tools/rollout/interruptible.hpp"
#include "tools/rollout/manifests.hpp"
#include "tools/rollout/trial.hpp"

namespace hush::rollout {
namespace {

namespace json = boost::json;
using Kind = Move::Kind;

constexpr Duration kPoll = 1s;
constexpr Duration kTrialPoll = 250ms;
// The greatest age, when a step is taken, of what Patroni has said, and of the pods and Patroni's objects.
constexpr Duration kOldestLook = 10s;
constexpr Duration kOldestGlance = 4s;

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

template <class T>
Task<std::optional<T>> Runner::read(Task<T> task) {
  std::optional<T> result = co_await unless_interrupted(std::move(task), context_.interrupt);
  co_await pause(0ms);
  co_return has_ended() ? std::nullopt : std::move(result);
}

Task<std::optional<Cluster>> Runner::look() {
  looked_ = Clock::now();
  std::optional<Cluster> cluster = co_await read(context_.observer.look(entry_.identity));
  if (!cluster) co_return cluster;
  entry_.identity = cluster->identity;
  if (const auto move = course_.confirm(*cluster, Clock::now())) record(*move);
  co_return cluster;
}

Task<> Runner::make_move() {
  std::optional<Cluster> seen = co_await look();
  if (!seen) co_return;
  Move move = course_.decide(*seen, nullptr, Clock::now(), std::chrono::system_clock::now());
  std::optional<Admissions> admissions;
  if (move.kind == Kind::dry_run) {
    admissions = co_await read(context_.admitter.admit(*seen));
    // Again, because a webhook may have taken seconds.
    if (admissions) seen = co_await look();
    if (has_ended()) co_return;
    move = course_.decide(*seen, &*admissions, Clock::now(), std::chrono::system_clock::now());
  }
  const Cluster& cluster = *seen;

  if (move.kind == Kind::try_node) {
    co_await try_node(move.step, cluster, admissions->at(move.step.member));
  } else if (move.kind == Kind::act) {
    co_await act(move, cluster);
  } else if (move.kind == Kind::undo) {
    co_await set_image(move.step, cluster, false);
    end(State::failed, fmt::format("{}; it was set back to {}", move.text, move.step.image));
  } else if (move.kind == Kind::withdraw) {
    co_await request_switchover(cluster, "");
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
    const JsonView metadata = JsonView(claim)["metadata"];
    if (claim.is_null() || metadata["deletionTimestamp"].exists() ||
        metadata["ownerReferences"].find("uid", pod["metadata"]["uid"].text()).exists())
      throw advice(fmt::format("the volume claim {} would be deleted with {}", name, pod.name()));
  }
}

Task<> Runner::try_node(const Step& step, const Cluster& cluster, const Admission& admission) {
  const Member& member = *cluster.find(step.member);
  const std::string node = JsonView(member.pod)["spec"]["nodeName"].str();
  const bool replaces = step.action != Action::upgrade;
  if (replaces) co_await check_claims(member.pod);
  if (!admission.trial.refusal.empty()) {
    course_.tried(step, Clock::now());
    co_return;
  }
  context_.tell(entry_.identity,
                step.image.empty() ? "try node " + node : fmt::format("try {} on node {}", step.image, node));

  json::value manifest = trial_pod(entry_.identity, member, admission.pod, admission.trial.style, replaces);
  set(manifest.at("metadata"), "ownerReferences", one(owned_by_lock(lock_.lease())));
  json::value pod = co_await session_.post(kube::path("v1", entry_.identity.name_space, "pods"), manifest);
  const std::string path = pod_path(pod);
  const Instant start = Clock::now();
  Trial trial;
  while (!has_ended()) {
    trial = judge_trial(pod, Clock::now() - start, context_.goal.limits.timeout);
    if (trial.ended) break;
    co_await pause(Clock::now() < start + 5s ? kTrialPoll : kPoll);
    co_await lock_.renew_if_due();
    pod = co_await session_.get(path);
  }
  try {
    co_await evict(pod);
  } catch (const Failure& failure) {
    if (!failure.refused()) throw;  // A budget may cover its labels. It goes with the lock in any case.
  }
  if (!trial.fault.empty())
    end(State::failed, fmt::format("on node {}, {}; {} was not touched", node, trial.fault, member.name));
  course_.tried(step, Clock::now());
}

// No request can have the whole cluster as its precondition, and any read may have been held back for
// minutes.
Task<bool> Runner::is_still_true(const Cluster& cluster) {
  const Instant start = Clock::now();
  const std::optional<Cluster> present = co_await read(context_.observer.glance(entry_.identity));
  if (!present) co_return false;
  const bool fresh = Clock::now() < start + kOldestGlance && Clock::now() < looked_ + kOldestLook;
  if (fresh && fingerprint(*present) == fingerprint(cluster)) co_return true;
  const std::string why =
      fresh ? "the cluster keeps changing" : "the API server's answers are too old to act on";
  if (course_.is_overdue(Clock::now())) throw advice(why);
  if (!fresh) tell_wait(why);
  co_return false;
}

Task<> Runner::act(const Move& move, const Cluster& cluster) {
  const Step& step = move.step;
  const JsonView pod = cluster.find(step.member)->pod;
  if (step.action == Action::replace) co_await check_claims(pod);
  co_await lock_.renew();
  const bool safe = co_await is_still_true(cluster);
  if (!safe) co_return;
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
  record(move);
}

void Runner::record(const Move& move) {
  const Step& step = move.step;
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
  const std::string patch = json::serialize(
      image_patch(pod, step.container, step.image, restarts, std::chrono::system_clock::now()));
  co_await session_.client().send("PATCH", pod_path(pod), kube::kStrategicMergePatch, patch);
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
