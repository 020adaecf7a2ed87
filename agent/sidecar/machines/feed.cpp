#include "sidecar/machines/feed.hpp"

#include <algorithm>
#include <utility>

namespace hush::machines {
namespace {

// The mirror's first list is made in place of a starting Patroni's. When a whole fleet starts, lists are
// slow, and to pass that one as well would double the API server's work.
constexpr Duration kWaitAtStart = 3s;
constexpr std::size_t kListsRemembered = 16;
// Time for a client that lists again to come back.
constexpr Duration kSelectorKeptFor = 2s;

}  // namespace

bool Feed::watched() const {
  return std::ranges::any_of(watchers_, [](const auto& entry) { return entry.second.local; });
}

bool Feed::selector_in_use() const {
  return !lists_.empty() || std::ranges::any_of(watchers_, [this](const auto& entry) {
    return entry.second.selector == mirror_.selector();
  });
}

void Feed::follow(Turn& turn, Labels selector) {
  mirror_.follow(turn, std::move(selector));
  served_.clear();
}

void Feed::list_wanted(Turn& turn, Id request, Labels selector) {
  if (selector != mirror_.selector()) {
    // patronictl can ask about any cluster, so a selector that is in use is not given up for another.
    if (!model::matches(selector, mirror_.self().labels) || selector_in_use()) {
      turn.ask(act::Answer{request});
      return;
    }
    follow(turn, std::move(selector));
  }
  // A Patroni that has written its status may hold the lock, and must not wait longer than without the agent.
  const Duration wait = mirror_.up()            ? live_.timing.longest_silence()
                        : mirror_.self().status ? 0s
                                                : kWaitAtStart;
  lists_[request] = list_due_ = turn.now + wait;
}

void Feed::answer_lists(Turn& turn) {
  if (!mirror_.doubted_since()) wants_fresh_list_ = false;
  const bool worth_waiting = mirror_.listing() && (wants_fresh_list_ || !mirror_.up());
  std::erase_if(lists_, [&](const auto& list) {
    if (worth_waiting && !turn.reached(list.second)) return false;
    list_due_ = turn.now;
    if (!mirror_.up()) {
      turn.ask(act::Answer{list.first});
      return true;
    }
    turn.ask(act::Answer{list.first, mirror_.members().list_json(mirror_.version())});
    served_.push_back({mirror_.version(), mirror_.members().generation()});
    if (served_.size() > kListsRemembered) served_.pop_front();
    return true;
  });
}

bool Feed::watch_wanted(Id watch, const Labels& selector, ResourceVersion version) {
  const bool followed = selector == mirror_.selector();
  if (!followed && !model::matches(selector, mirror_.self().labels)) return false;
  auto& watcher = watchers_[watch] = {selector, followed && mirror_.up()};
  // Several lists can have one version. An event too many does no harm, so the oldest counts.
  const auto list = std::ranges::find(served_, version, &Served::version);
  if (list != served_.end()) watcher.generation = list->generation;
  return watcher.local;
}

std::vector<std::string> Feed::take_events(Id watch) {
  const auto found = watchers_.find(watch);
  if (found == watchers_.end() || !found->second.local) return {};
  auto& watcher = found->second;
  const auto& members = mirror_.members();
  if (watcher.generation == members.generation() && !watcher.fresh) return {};
  // A list that was passed can have the version of one that was served, but it had no overlay.
  return members.events_since(*std::exchange(watcher.generation, members.generation()),
                              std::exchange(watcher.fresh, false));
}

void Feed::watch_over(Turn& turn, Id watch, bool closed_by_client) {
  const auto watcher = watchers_.extract(watch);
  if (!watcher || !watcher.mapped().local || !closed_by_client) return;
  // That is Patroni's remedy for a stale cache. Its next list waits for the mirror's, as it would for its
  // own.
  mirror_.doubt_watch(turn);
  wants_fresh_list_ = true;
}

void Feed::advance(Turn& turn) {
  answer_lists(turn);
  // The selector that came first may have been a patronictl's.
  other_selector_since_ = since(!watchers_.empty() && !selector_in_use(), other_selector_since_, turn.now);
  if (other_selector_since_ && turn.reached(*other_selector_since_ + kSelectorKeptFor))
    follow(turn, watchers_.begin()->second.selector);
  std::erase_if(watchers_, [&](const auto& entry) {
    const auto& [id, watcher] = entry;
    if (watcher.selector != mirror_.selector()) return false;
    const bool can_follow = watcher.generation && mirror_.members().remembers(*watcher.generation);
    // A watch that has had a numbered event must never get a real one, so neither kind turns into the other.
    if (watcher.local == mirror_.up() && (!watcher.local || can_follow)) return false;
    turn.ask(act::EndWatch{id});
    ++ended_;
    return true;
  });
}

}  // namespace hush::machines
