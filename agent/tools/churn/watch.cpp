#include "tools/churn/watch.hpp"

#include <algorithm>
#include <list>

#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "tools/cluster/discovery.hpp"
#include "tools/cluster/follower.hpp"
#include "tools/terminal/human.hpp"

namespace hush::churn {
namespace {

constexpr Duration kTick = 250ms;
// A watch that is refused within this time never worked.
constexpr Duration kFalseStart = 10s;

struct Selection {
  cluster::Resource resource;
  std::string name;

  bool operator==(const Selection&) const = default;
};

Task<std::vector<Selection>> resolve(cluster::Session& session, const std::vector<Target>& targets) {
  cluster::Discovery discovery(session);
  std::vector<Selection> selections;
  for (const Target& target : targets) {
    const std::vector<cluster::Resource> resources = co_await discovery.find(target.resource);
    for (const cluster::Resource& resource : resources) {
      if (!resource.watchable) throw advice(resource.plural + " cannot be watched; name another resource");
      Selection selection{resource, target.name};
      if (std::ranges::find(selections, selection) == selections.end())
        selections.push_back(std::move(selection));
    }
  }
  co_return selections;
}

kube::Collection collection_of(const cluster::Session& session, const Selection& selection) {
  const cluster::Resource& resource = selection.resource;
  std::string fields = session.field_selector();
  if (!selection.name.empty())
    fields += (fields.empty() ? "metadata.name=" : ",metadata.name=") + selection.name;
  return {
      kube::path(resource.group_version, resource.namespaced ? session.name_space() : "", resource.plural),
      session.selector(), fields};
}

// The clock starts when the first lists have ended, since no write can be seen before that.
struct Stopwatch {
  std::optional<Instant> began;
  Seconds now() const { return began ? Seconds(Clock::now() - *began) : Seconds(); }
};

struct Recording {
  Recording(cluster::Session& session, const Selection& selection, Duration window, const Stopwatch& clock)
      : plural(selection.resource.plural),
        tracker(window, selection.resource.group_version == "v1" && plural == "secrets"),
        follower(
            session, collection_of(session, selection),
            {.begin_list = [this] { tracker.begin_list(); },
             .end_list = [this, &clock] { tracker.end_list(clock.now()); },
             .update = [this, &clock](
                           boost::json::value object) { tracker.observe(std::move(object), clock.now()); },
             .remove = [this, &clock](const std::string& name) { tracker.remove(name, clock.now()); }}) {}

  std::string plural;
  Tracker tracker;
  cluster::Follower follower;
};

using Recordings = std::list<Recording>;

// Why it cannot be watched, or "". As with kubectl, that does not spoil the other selections.
Task<std::string> first_list(cluster::Session& session, const Selection& selection, Recording& recording) {
  try {
    co_await recording.follower.list();
  } catch (const Failure& failure) {
    if (!failure.refused(403)) throw;
    co_return session.explain(failure);
  }
  if (selection.name.empty() || !recording.tracker.objects().empty()) co_return std::string();
  co_return fmt::format("{} {} was not found{}; check the name and -n", recording.plural,
                        in_quotes(selection.name),
                        selection.resource.namespaced ? " " + session.where() : "");
}

std::string progress(const Recordings& recordings, Seconds elapsed, Duration length) {
  std::size_t writes = 0;
  std::size_t objects = 0;
  bool reconnecting = false;
  for (const Recording& recording : recordings) {
    writes += recording.tracker.writes();
    objects += recording.tracker.live_objects();
    reconnecting = reconnecting || recording.follower.reconnecting();
  }
  return fmt::format("{} of {}: {} to {}. {}",
                     terminal::duration(std::chrono::floor<std::chrono::seconds>(elapsed)),
                     terminal::duration(length), terminal::count(writes, "write"),
                     terminal::count(objects, "object"), reconnecting ? "Reconnecting." : "Ctrl-C ends it.");
}

bool given_up(const Recording& recording) {
  return !recording.follower.problem().empty();
}

}  // namespace

Task<Outcome> watch(cluster::Session& session, Options options) {
  const std::vector<Selection> selections = co_await resolve(session, options.targets);
  terminal::StatusLine line(STDERR_FILENO);
  Stopwatch clock;
  Recordings recordings;
  Outcome outcome;
  for (const Selection& selection : selections) {
    line.show("Listing " + selection.resource.plural);
    Recording& recording = recordings.emplace_back(session, selection, options.window, clock);
    const std::string problem = co_await first_list(session, selection, recording);
    if (problem.empty()) continue;
    recordings.pop_back();
    if (outcome.problem.empty()) outcome.problem = problem;
  }
  if (recordings.empty()) throw advice(outcome.problem);

  cluster::Interrupt interrupt;
  co_await interrupt.arm();
  clock.began = Clock::now();
  for (Recording& recording : recordings) co_await recording.follower.watch();
  const Instant end = *clock.began + options.length;
  for (bool going = true; going && !std::ranges::all_of(recordings, given_up) && Clock::now() < end;) {
    line.show(progress(recordings, clock.now(), options.length));
    going = co_await interrupt.sleep_until(std::min(Clock::now() + kTick, end));
  }

  // Silence from a watch that is broken must not pass for quiet.
  const Instant ended = Clock::now();
  std::vector<Report> reports;
  for (Recording& recording : recordings) {
    const std::string problem = co_await recording.follower.catch_up(ended);
    if (outcome.problem.empty()) outcome.problem = problem;
    if (outcome.interruption.empty()) outcome.interruption = recording.follower.interruption();
    reports.push_back(make_report(recording.tracker, recording.plural, clock.now()));
  }
  outcome.report = combine(std::move(reports));
  outcome.report.complete = outcome.problem.empty();
  if (std::ranges::all_of(recordings, given_up) && outcome.report.writes == 0 && clock.now() < kFalseStart) {
    throw advice(outcome.problem);
  }
  co_return outcome;
}

}  // namespace hush::churn
