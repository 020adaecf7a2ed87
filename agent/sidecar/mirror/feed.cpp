#include "sidecar/mirror/feed.hpp"

#include <algorithm>

namespace hush::mirror {
namespace {

// Between the end of one watch and the start of the next, Patroni still counts as watching.
constexpr Duration kRelistGap = 2s;

// A client that is this far behind is better off with a new list.
constexpr std::size_t kLargestBacklog = std::size_t{4} << 20;

}  // namespace

Feed::Feed(Mirror& mirror, const rules::Live& live, metrics::Counters& counters, bool takes_over)
    : mirror_(mirror), live_(live), counters_(counters), takes_over_(takes_over) {
  mirror_.on_event = [this](const std::optional<std::string>& event) { deliver(event); };
}

std::vector<std::shared_ptr<Feed::Watcher>> Feed::watchers() const {
  std::vector<std::shared_ptr<Watcher>> open;
  for (const auto& weak : watchers_) {
    if (auto watcher = weak.lock(); watcher && !watcher->ended) open.push_back(std::move(watcher));
  }
  return open;
}

bool Feed::watched() const {
  return (last_served_ && Clock::now() - *last_served_ < kRelistGap) ||
         std::ranges::any_of(watchers(), &Watcher::local);
}

std::optional<rules::Reason> Feed::why_not_showing() const {
  // A Patroni that goes round the gate writes every loop. An edit by someone else is soon forgotten.
  const auto written = mirror_.status_written_past_gate();
  return rules::why_not_showing({
      .observing = observing(),
      .mirror_started = mirror_.selector().has_value(),
      .mirror_live = mirror_.live(),
      .patroni_watches_mirror = watched(),
      .patroni_answers = patroni_answers_,
      .status_written_past_gate = written && Clock::now() - *written < 2 * live_.timing.loop_wait,
  });
}

Task<std::optional<Feed::List>> Feed::list(rules::Labels selector) {
  auto patience = live_.timing.patience();
  // patronictl can ask about any cluster, so a selector that is in use is not given up for another.
  if (selector != mirror_.selector()) {
    if (!rules::matches(selector, mirror_.self().labels) || watched() || !watchers().empty())
      co_return std::nullopt;
    mirror_.follow(selector);
    // The mirror's first list is made in place of this one. When a whole fleet starts, lists are slow, and
    // to pass this one as well would double the API server's work.
    patience = live_.timing.longest_silence();
  }
  if (observing()) co_return std::nullopt;
  // A Patroni that may hold the lock does not wait for a new mirror: after a slow list it can oversleep.
  if (takes_over_ && !mirror_.live()) co_return std::nullopt;

  // A passed list has no overlay, and would show Patroni old positions for a moment.
  const std::function<bool()> decided = [this] { return !mirror_.settling(); };
  co_await mirror_.changed().wait_until(decided, Clock::now() + patience);
  if (!mirror_.settled() || selector != mirror_.selector()) co_return std::nullopt;

  last_served_ = Clock::now();
  List list{mirror_.members().list_json(), mirror_.members().overlay_edition()};
  co_return list;
}

std::shared_ptr<Feed::Watcher> Feed::watch(const rules::Labels& selector, rules::ResourceVersion version,
                                           std::optional<std::uint64_t> edition) {
  if (selector != mirror_.selector()) return nullptr;
  auto watcher = std::make_shared<Watcher>();
  if (!observing() && mirror_.live()) {
    if (auto missed = mirror_.members().events_since(version)) {
      watcher->local = true;
      watcher->events = std::move(*missed);
      watcher->edition = edition;
    }
  }
  std::erase_if(watchers_, [](const std::weak_ptr<Watcher>& weak) { return weak.expired(); });
  watchers_.push_back(watcher);
  mirror_.changed().notify();
  return watcher;
}

void Feed::closed_by_client() {
  last_served_ = Clock::now();
  mirror_.refresh();
}

void Feed::note_cycle() {
  schedule_.note_cycle(Clock::now());
  const auto awaits_relist = [](const auto& watcher) { return watcher->stale_since.has_value(); };
  if (std::ranges::any_of(watchers(), awaits_relist)) mirror_.changed().notify();
}

void Feed::end(Watcher& watcher) {
  if (watcher.local) last_served_ = Clock::now();
  schedule_.note_relist(Clock::now(), live_.timing.loop_wait);
  ++counters_.relists;
  watcher.ended = true;
  watcher.news.notify();
}

void Feed::deliver(const std::optional<std::string>& event) {
  for (const auto& watcher : watchers()) {
    if (!watcher->local) continue;
    if (event && watcher->events.size() < kLargestBacklog) {
      watcher->events += *event;
      watcher->news.notify();
    } else {
      end(*watcher);
    }
  }
}

// Returns when to look again.
Instant Feed::end_stale_watches() {
  const auto now = Clock::now();
  const auto schedule = schedule_;  // one watcher's relist does not hold up another's
  auto next = Instant::max();
  for (const auto& watcher : watchers()) {
    if (observing() || !mirror_.live()) {
      // Its next list is passed, so it finds out for itself if the API server is gone.
      if (watcher->local) end(*watcher);
    } else if (watcher->edition != mirror_.members().overlay_edition()) {
      if (!watcher->stale_since) watcher->stale_since = now;
      // Patroni's HA loop waits while it lists, so the list must be ready before the watch is ended.
      if (!mirror_.settled()) continue;
      const bool complete = watcher->edition && mirror_.members().all_laid_since(*watcher->edition);
      const auto due = schedule.due(*watcher->stale_since, complete, live_.timing.loop_wait, now);
      if (due <= now) {
        end(*watcher);
      } else {
        next = std::min(next, due);
      }
    }
  }
  return next;
}

Task<> Feed::run() {
  for (;;) co_await mirror_.changed().wait(end_stale_watches());
}

}  // namespace hush::mirror
