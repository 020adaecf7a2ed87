#include "churn/watch.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <unistd.h>

#include "core/text.hpp"
#include "session/discovery.hpp"
#include "session/follower.hpp"
#include "term/human.hpp"

namespace hush::churn {
namespace {

constexpr Duration kTick = 250ms;

kube::Collection collection_of(const session::Session& session, const session::Resource& resource,
                               const std::string& name) {
  return {.path = kube::path(resource.group_version, resource.namespaced ? session.name_space() : "",
                             resource.plural),
          .label_selector = session.selector(),
          .field_selector = name.empty() ? "" : "metadata.name=" + name};
}

std::string progress(const Tracker& tracker, Seconds elapsed, Duration length, bool reconnecting) {
  return fmt::format(
      "{} of {}: {} to {}. {}", term::duration(std::chrono::floor<std::chrono::seconds>(elapsed)),
      term::duration(length), term::count(tracker.writes(), "write"),
      term::count(tracker.live_objects(), "object"), reconnecting ? "Reconnecting." : "Ctrl-C ends it.");
}

// The clock starts when the first list has ended, since no write can be seen before that.
struct Recording {
  Tracker tracker;
  std::optional<Instant> began;

  Seconds now() const { return began ? Seconds(Clock::now() - *began) : Seconds(); }

  session::Handlers handlers() {
    return {.begin_list = [this] { tracker.begin_list(); },
            .end_list = [this] { tracker.end_list(now()); },
            .update = [this](boost::json::value object) { tracker.observe(std::move(object), now()); },
            .remove = [this](const std::string& name) { tracker.remove(name, now()); }};
  }
};

}  // namespace

Task<Outcome> watch(session::Session& session, Options options) {
  const session::Resource resource = co_await session::discover(session, options.resource);
  if (!resource.watchable)
    throw session::Problem(resource.plural + " cannot be watched; name another resource");

  Recording recording{
      Tracker(options.window, resource.group_version == "v1" && resource.plural == "secrets")};
  term::StatusLine line(STDERR_FILENO);
  line.show("Listing " + resource.plural);
  session::Follower follower(session, collection_of(session, resource, options.name), recording.handlers());
  co_await follower.list();
  if (!options.name.empty() && recording.tracker.objects().empty()) {
    throw session::Problem(fmt::format("{} {} was not found{}; check the name and -n", resource.plural,
                                       core::in_quotes(options.name),
                                       resource.namespaced ? " " + session.where() : ""));
  }

  session::Interrupt interrupt;
  co_await interrupt.arm();
  recording.began = Clock::now();
  co_await follower.watch();
  const Instant end = *recording.began + options.length;
  for (bool going = true; going && follower.problem().empty() && Clock::now() < end;) {
    line.show(progress(recording.tracker, recording.now(), options.length, follower.reconnecting()));
    going = co_await interrupt.sleep_until(std::min(Clock::now() + kTick, end));
  }

  Outcome outcome{make_report(recording.tracker, resource.plural, recording.now()), follower.problem()};
  // Silence from a watch that is broken must not pass for quiet.
  if (outcome.problem.empty() && follower.reconnecting()) {
    outcome.problem = follower.last_failure();
  }
  co_return outcome;
}

}  // namespace hush::churn
