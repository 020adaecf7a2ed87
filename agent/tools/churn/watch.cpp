#include "tools/churn/watch.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "tools/cluster/discovery.hpp"
#include "tools/cluster/follower.hpp"
#include "tools/terminal/human.hpp"

namespace hush::churn {
namespace {

constexpr Duration kTick = 250ms;

kube::Collection collection_of(const cluster::Session& session, const cluster::Resource& resource,
                               const std::string& name) {
  return {.path = kube::path(resource.group_version, resource.namespaced ? session.name_space() : "",
                             resource.plural),
          .label_selector = session.selector(),
          .field_selector = name.empty() ? "" : "metadata.name=" + name};
}

std::string progress(const Tracker& tracker, Seconds elapsed, Duration length, bool reconnecting) {
  return fmt::format(
      "{} of {}: {} to {}. {}", terminal::duration(std::chrono::floor<std::chrono::seconds>(elapsed)),
      terminal::duration(length), terminal::count(tracker.writes(), "write"),
      terminal::count(tracker.live_objects(), "object"), reconnecting ? "Reconnecting." : "Ctrl-C ends it.");
}

// The clock starts when the first list has ended, since no write can be seen before that.
struct Recording {
  Tracker tracker;
  std::optional<Instant> began;

  Seconds now() const { return began ? Seconds(Clock::now() - *began) : Seconds(); }

  cluster::Handlers handlers() {
    return {.begin_list = [this] { tracker.begin_list(); },
            .end_list = [this] { tracker.end_list(now()); },
            .update = [this](boost::json::value object) { tracker.observe(std::move(object), now()); },
            .remove = [this](const std::string& name) { tracker.remove(name, now()); }};
  }
};

}  // namespace

Task<Outcome> watch(cluster::Session& session, Options options) {
  const cluster::Resource resource = co_await cluster::discover(session, options.resource);
  if (!resource.watchable) throw advice(resource.plural + " cannot be watched; name another resource");

  Recording recording{
      Tracker(options.window, resource.group_version == "v1" && resource.plural == "secrets")};
  terminal::StatusLine line(STDERR_FILENO);
  line.show("Listing " + resource.plural);
  cluster::Follower follower(session, collection_of(session, resource, options.name), recording.handlers());
  co_await follower.list();
  if (!options.name.empty() && recording.tracker.objects().empty()) {
    throw advice(fmt::format("{} {} was not found{}; check the name and -n", resource.plural,
                             in_quotes(options.name), resource.namespaced ? " " + session.where() : ""));
  }

  cluster::Interrupt interrupt;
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
