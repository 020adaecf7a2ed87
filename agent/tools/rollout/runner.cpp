#include "tools/rollout/runner.hpp"

#include <boost/json/serialize.hpp>
#include <fmt/core.h>

#include "base/json_edit.hpp"
#include "base/names.hpp"
#include "tools/cluster/requests.hpp"
#include "tools/rollout/admitter.hpp"
#include "tools/rollout/interruptible.hpp"
#include "tools/rollout/manifests.hpp"
#include "tools/rollout/steps.hpp"
#include "tools/snapshot/next_pod.hpp"

namespace hush::rollout {
namespace {

using Depth = Observer::Depth;
using std::chrono::system_clock;

constexpr Duration kPoll = 1s;
constexpr Duration kTrialPoll = 250ms;
// The greatest age, when a step is taken, of what the members have said, and of the API server's objects.
constexpr Duration kOldestAnswers = 10s;
constexpr Duration kOldestObjects = 4s;

// Whether it may go better after another read. A 429 is also how a PodDisruptionBudget says no.
bool is_passing(const Failure& failure) {
  if (!failure.refused()) return failure.kind != Failure::Kind::advice;
  return failure.status >= 500 || failure.status == 429 || failure.status == 409 || failure.status == 401 ||
         snapshot::read_refusal(failure.what()).by == snapshot::Refusal::By::quota;
}

}  // namespace

Runner::Runner(Context& context, Entry& entry)
    : context_(context),
      session_(context.session),
      entry_(entry),
      lock_(context.session, entry.identity),
      sequencer_(context.goal, entry.plan.steps, Clock::now()) {}

std::string Runner::pod_path(std::string_view name) const {
  return kube::path("v1", entry_.identity.name_space, "pods", name);
}

void Runner::end(State state, std::string reason) {
  if (std::exchange(ended_, true)) return;
  if (sequencer_.has_acted() && (state == State::failed || (state == State::interrupted && outage_)))
    reason.append(reason.empty() ? "" : "; ")
        .append(outage_.value_or(leader_ + " was running as the leader"));
  entry_.state = state;
  entry_.reason = std::move(reason);
}

// A lag that shrinks would otherwise make a line at every read.
void Runner::tell_wait(const std::string& what) {
  if (what == last_wait_ || (!last_wait_.empty() && !outage_ && Clock::now() < last_told_ + 5s)) return;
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
  const Plan& plan = entry_.plan;
  try {
    while (!ended_ && settings_written_ < plan.settings.size())
      co_await attempt(write_settings(plan.settings[settings_written_]));
    if (plan.obstacle) end(State::skipped, why_skipped(plan));
    if (plan.steps.empty() && plan.waits_for.empty()) end(State::done, "");
    if (!ended_) co_await take_steps();
  } catch (const Failure& failure) {
    end(State::failed, session_.explain(failure));
  }
  co_await lock_.release();
  if (entry_.state == State::failed && !entry_.taken.empty())
    co_await post_event(entry_.taken.back(), true, entry_.reason);
}

Task<> Runner::attempt(Task<> task) {
  try {
    co_await std::move(task);
    co_return;
  } catch (const Failure& failure) {
    if (!is_passing(failure) || sequencer_.is_overdue(Clock::now())) throw;
    if (failure.refused(401)) session_.forget_login();
    tell_wait(session_.explain(failure));
  }
  co_await pause(kPoll);
}

// It needs no lock, so another run cannot stand in the way of an emergency switch.
Task<> Runner::write_settings(const Step& step) {
  json::value patch = json::object{};
  set(ensure_object(patch, {"metadata", "annotations"}), kSettingsAnnotation, json::string(step.settings));
  try {
    co_await session_.client().send("PATCH", pod_path(step.member), kube::kMergePatch,
                                    json::serialize(patch));
    co_await record({.step = step});
  } catch (const Failure& failure) {
    if (!failure.refused(404)) throw;  // Its next pod has them from the start.
  }
  ++settings_written_;
}

Task<> Runner::take_steps() {
  const std::optional<std::string> other = co_await lock_.acquire(context_.interrupt);
  co_await pause(0ms);
  if (other) end(State::skipped, "another run is working on it (" + *other + ")");
  sequencer_ = Sequencer(context_.goal, entry_.plan.steps, Clock::now());
  while (!ended_) co_await attempt(make_move());
}

template <class T>
Task<std::optional<T>> Runner::read(Task<T> task) {
  std::optional<T> result = co_await unless_interrupted(std::move(task), context_.interrupt);
  co_await pause(0ms);
  co_return ended_ ? std::nullopt : std::move(result);
}

Task<std::optional<Cluster>> Runner::observe(bool to_decide) {
  read_at_ = Clock::now();
  Depth depth = to_decide ? Depth::fresh_database : Depth::database;
  if (sequencer_.works_in_place()) depth = context_.goal.in_place_only ? Depth::kubelets : Depth::patroni;
  std::optional<Cluster> cluster = co_await read(context_.observer.read(entry_.identity, depth));
  if (!cluster) co_return cluster;
  entry_.identity = cluster->identity;
  outage_ = find_outage(*cluster);
  if (!outage_) leader_ = cluster->leader()->name;
  if (const auto move = sequencer_.confirm(*cluster, Clock::now())) co_await record(*move);
  co_return cluster;
}

Task<> Runner::make_move() {
  co_await lock_.renew_if_due();
  std::optional<Cluster> seen = co_await observe(false);
  if (!seen) co_return;
  Move move = sequencer_.decide(*seen, nullptr, Clock::now());
  std::optional<Admissions> admissions;
  if (move.kind == Move::Kind::dry_run) {
    admissions = co_await read(admit(context_.reader, *seen, context_.goal));
    // Again, because a webhook may have taken seconds.
    if (admissions) seen = co_await observe(true);
    if (ended_) co_return;
    move = sequencer_.decide(*seen, &*admissions, Clock::now());
  }

  if (move.kind == Move::Kind::try_node) {
    co_await try_node(move.step, *seen->find(move.step.member), admissions->at(move.step.member));
  } else if (move.kind == Move::Kind::act) {
    co_await act(move, *seen);
  } else if (move.kind == Move::Kind::undo) {
    co_await set_image(move.step, *seen, false);
    end(State::failed, fmt::format("{}; it was set back to {}", move.text, move.step.image));
  } else if (move.kind == Move::Kind::withdraw) {
    co_await request_switchover(*seen, "");
    end(State::failed, move.text + "; the request was withdrawn");
  } else if (move.kind == Move::Kind::wait || move.kind == Move::Kind::dry_run) {
    if (!move.text.empty()) tell_wait(outage_.value_or(move.text));
    co_await pause(admissions ? 2 * kPoll : kPoll);
  } else if (move.kind == Move::Kind::finish) {
    entry_.plan.later = move.later;
    end(State::done, "");
  } else {
    end(move.kind == Move::Kind::fail ? State::failed : State::skipped, move.text);
  }
}

Task<> Runner::check_claims(const Pod& pod) {
  const json::value manifest = context_.reader.manifest(pod.uid);
  for (const JsonView volume : JsonView(manifest)["spec"]["volumes"].items()) {
    const std::string name = volume["persistentVolumeClaim"]["claimName"].str();
    if (name.empty()) continue;
    const std::string path = kube::path("v1", pod.name_space, "persistentvolumeclaims", name);
    const json::value claim = co_await cluster::get_if_exists(session_, path);
    const JsonView metadata = JsonView(claim)["metadata"];
    if (claim.is_null() || metadata["deletionTimestamp"].exists() ||
        metadata["ownerReferences"].find("uid", pod.uid).exists())
      throw advice(fmt::format("the volume claim {} would be deleted with {}", name, pod.name));
  }
}

Task<> Runner::try_node(const Step& step, const Member& member, const Admission& admission) {
  const std::string& node = member.pod->node;
  const bool replaces = step.action != Action::upgrade;
  if (replaces) co_await check_claims(*member.pod);
  if (admission.trial.refusal.empty()) {
    context_.tell(entry_.identity, step.image.empty() ? "try node " + node
                                                      : fmt::format("try {} on node {}", step.image, node));
    json::value pod = trial_pod(entry_.identity, admission.manifests, admission.trial.style, replaces);
    set(pod.at("metadata"), "ownerReferences", one(lock_.as_owner()));
    pod = co_await session_.post(pod_path(""), pod);
    const std::string name = JsonView(pod).name();
    const Instant start = Clock::now();
    Trial trial;
    while (!ended_ && !(trial = judge_trial(pod, Clock::now() - start, context_.goal.limits.timeout)).ended) {
      co_await pause(Clock::now() < start + 5s ? kTrialPoll : kPoll);
      co_await lock_.renew_if_due();
      pod = co_await session_.get(pod_path(name));
    }
    // It goes with the lock in any case. A budget may cover its labels, and work in place needs no such
    // right.
    if (!context_.goal.in_place_only)
      co_await cluster::attempt(session_, evict(name, JsonView(pod)["metadata"]["uid"].str()));
    if (!trial.fault.empty())
      end(State::failed, fmt::format("on node {}, {}; {} was not touched", node, trial.fault, member.name));
  }
  sequencer_.tried(step, Clock::now());
}

// No request can have the whole cluster as its precondition, and any read may have been held back for
// minutes.
Task<bool> Runner::is_still_true(const Cluster& cluster) {
  const Instant start = Clock::now();
  const std::optional<Cluster> present =
      co_await read(context_.observer.read(entry_.identity, Depth::objects));
  if (!present) co_return false;
  const Limits& limits = context_.goal.limits;
  const bool fresh = Clock::now() < start + kOldestObjects && Clock::now() < read_at_ + kOldestAnswers;
  if (fresh && fingerprint(*present, limits) == fingerprint(cluster, limits)) co_return true;
  const std::string why =
      fresh ? "the cluster keeps changing" : "the API server's answers are too old to act on";
  if (sequencer_.is_overdue(Clock::now())) throw advice(why);
  if (!fresh) tell_wait(why);
  co_return false;
}

Task<> Runner::act(const Move& move, const Cluster& cluster) {
  const Step& step = move.step;
  if (step.action == Action::replace) co_await check_claims(*cluster.find(step.member)->pod);
  co_await lock_.renew();
  const bool safe = co_await is_still_true(cluster);
  if (!safe) co_return;
  sequencer_.acting(move, cluster);
  try {
    if (step.action == Action::upgrade) co_await set_image(step, cluster, true);
    if (step.action == Action::replace) co_await evict(step.member, step.uid);
    if (step.action == Action::switch_over) co_await request_switchover(cluster, move.candidate);
  } catch (const Failure& failure) {
    if (failure.refused() && failure.status < 500) sequencer_.refused(session_.explain(failure));
    throw;
  }
  sequencer_.acted(Clock::now());
  co_await record(move);
}

Task<> Runner::record(Move move) {
  const Step& step = move.step;
  // Patroni may have turned the same switchover down before.
  if (step.action != Action::switch_over || entry_.taken.empty() || entry_.taken.back().action != step.action)
    entry_.taken.push_back(step);
  const std::string text = describe(step) + (move.candidate.empty() ? "" : " to " + move.candidate);
  context_.tell(entry_.identity, text);
  last_wait_.clear();
  co_await post_event(step, false, text);
}

Task<> Runner::post_event(const Step& step, bool failed, std::string message) {
  const json::value event = event_about(entry_.identity, step, failed, message, system_clock::now());
  try {
    co_await session_.post(kube::path("v1", entry_.identity.name_space, "events"), event);
  } catch (const Failure& failure) {
    context_.tell(entry_.identity, "  no Event was recorded: " + session_.explain(failure));
  }
}

Task<bool> Runner::evict(std::string name, std::string uid) {
  try {
    co_await session_.post(pod_path(name) + "/eviction", eviction_of(name, uid));
    co_return true;
  } catch (const Failure& failure) {
    if (!failure.refused(404)) throw;
  }
  co_return false;
}

Task<> Runner::set_image(const Step& step, const Cluster& cluster, bool restarts) {
  const json::value patch = image_patch(*cluster.find(step.member), step, restarts, system_clock::now());
  co_await session_.client().send("PATCH", pod_path(step.member), kube::kStrategicMergePatch,
                                  json::serialize(patch));
}

Task<> Runner::request_switchover(const Cluster& cluster, const std::string& candidate) {
  const Identity& identity = cluster.identity;
  const bool exists = !cluster.switchover.resource_version.empty();
  const std::string path =
      kube::path("v1", identity.name_space, identity.store, exists ? identity.name + "-failover" : "");
  co_await session_.client().send(exists ? "PATCH" : "POST", path, exists ? kube::kMergePatch : kube::kJson,
                                  json::serialize(switchover_request(cluster, candidate)));
}

}  // namespace hush::rollout
