#include "sidecar/machines/mirror.hpp"

#include <utility>

namespace hush::machines {
namespace {

constexpr Duration kFirstPause = 250ms;
constexpr Duration kLongestPause = 4s;
// While only the agent fails, stock Patroni would make no list at all.
constexpr Duration kPauseForLastingCause = 5min;
// A watch that ends sooner than this counts as one that failed, so that nothing spins.
constexpr Duration kShortestWatch = 1s;

}  // namespace

const Pod* Mirror::own() const {
  const auto* pod = members_.find(outside_.name);
  return pod != nullptr && pod->uid == outside_.uid ? pod : nullptr;
}

void Mirror::follow(Turn& turn, Labels selector) {
  outside_ = self();
  selector_ = std::move(selector);
  members_.replace({}, version_, true);
  close(turn, watch_);
  close(turn, opening_);
  list_ = 0;
  up_ = false;
  next_list_ = turn.now;
  turn.changed = true;
  doubt_watch(turn);
}

void Mirror::doubt_watch(Turn& turn) {
  if (selector_ && !doubted_) doubted_ = turn.now;
}

// etcd may have been restored, which only a list that begins from now on can show.
void Mirror::doubt_history(Turn& turn) {
  list_again_ = list_again_ || listing();
  doubt_watch(turn);
}

void Mirror::doubt_pod(Turn& turn, const std::string& name) {
  if (members_.find(name) == nullptr) {
    doubt_history(turn);
  } else {
    const auto [reading, added] = readings_.try_emplace(name, Reading{turn.now, turn.now});
    reading->second.again = reading->second.before.has_value();
  }
  send_due_requests(turn);
}

std::optional<Instant> Mirror::doubted_since() const {
  const auto reading = readings_.find(outside_.name);
  if (reading == readings_.end()) return doubted_;
  return std::min(reading->second.since, doubted_.value_or(Instant::max()));
}

void Mirror::close(Turn& turn, Id& watch) {
  if (watch != 0) turn.ask(act::CloseWatch{std::exchange(watch, 0)});
}

void Mirror::open_watch(Turn& turn, bool after_list) {
  close(turn, opening_);
  opening_ = ++last_id_;
  after_list_ = after_list;
  turn.ask(act::OpenWatch{opening_, *selector_, version_});
}

void Mirror::failed(Turn& turn, const std::string& cause, Setback setback) {
  too_large_ = setback == Setback::too_large;
  pause_ = std::clamp(pause_ * 2, too_large_ ? kPauseForLastingCause : kFirstPause,
                      setback == Setback::passing ? kLongestPause : kPauseForLastingCause);
  // Each pod adds up to a quarter of its own, so that a fleet that failed together does not return together.
  const auto share = static_cast<int>(std::hash<std::string>()(outside_.uid) % 25);
  next_list_ = turn.now + pause_ + pause_ * share / 100;
  if (std::exchange(trouble_, cause) == cause) return;
  turn.ask(
      act::Log{log::Level::warn, (watch_ != 0 ? "cannot check the cluster's pods, so the open watch goes on: "
                                              : "cannot watch the cluster's pods: ") +
                                     cause});
}

void Mirror::listed(Turn& turn, Id list, std::vector<Pod> pods, ResourceVersion version) {
  if (list != list_) return;
  list_ = 0;
  too_large_ = false;
  const bool restored = version < highest_before_list_;
  if (restored) {
    turn.ask(
        act::Log{log::Level::warn, "the API server's versions have gone back, as after a restore of etcd"});
    version_ = highest_ = version;
  }
  version_ = std::max(version_, version);
  highest_ = std::max(highest_, version);
  members_.replace(std::move(pods), version, restored);
  open_watch(turn, true);
}

void Mirror::list_failed(Turn& turn, Id list, const std::string& cause, Setback setback) {
  if (list != list_) return;
  list_ = 0;
  failed(turn, cause, setback);
}

void Mirror::watch_opened(Turn& turn, Id watch) {
  if (watch != opening_) return;
  close(turn, watch_);
  watch_ = std::exchange(opening_, 0);
  watch_changed_ = turn.now;
  if (!after_list_) return;
  up_ = ever_up_ = true;
  if (!std::exchange(list_again_, false)) doubted_.reset();
  if (!std::exchange(trouble_, {}).empty())
    turn.ask(act::Log{log::Level::info, "the cluster's pods can be watched again"});
}

void Mirror::watch_event(Id watch, Pod pod, bool removed) {
  if (watch != watch_ || pod.version <= version_) return;
  watch_bookmark(watch, pod.version);
  if (removed) {
    members_.remove(pod);
  } else {
    members_.update(std::move(pod));
  }
}

void Mirror::watch_bookmark(Id watch, ResourceVersion version) {
  if (watch != watch_) return;
  version_ = std::max(version_, version);
  highest_ = std::max(highest_, version);
}

void Mirror::watch_ended(Turn& turn, Id watch, bool expired, const std::string& cause, Setback setback) {
  if (watch == opening_) {
    opening_ = 0;
    if (after_list_) failed(turn, cause, setback);
    return;
  }
  if (watch != watch_) return;
  watch_ = 0;
  const bool lasted = turn.now - std::exchange(watch_changed_, turn.now) >= kShortestWatch;
  if (lasted) {
    pause_ = {};
  } else if (after_list_) {
    failed(turn, cause, setback);
  }
  // Resuming needs no list, but it would stay silent if etcd had been restored. Patroni lists here too.
  doubt_history(turn);
  if (!expired && opening_ == 0 && (lasted || after_list_)) open_watch(turn, false);
}

void Mirror::replied(Turn& turn, Pod pod, ResourceVersion before) {
  if (pod.version < before) doubt_history(turn);
  highest_ = std::max(highest_, pod.version);
  if (own() == nullptr && pod.uid == outside_.uid) {
    outside_ = pod;
    turn.changed = true;
  }
  members_.merge(std::move(pod));
}

void Mirror::pod_read(Turn& turn, Pod pod) {
  const auto reading = readings_.find(pod.name);
  if (reading == readings_.end() || !reading->second.before) return;
  const auto before = *std::exchange(reading->second.before, std::nullopt);
  if (!std::exchange(reading->second.again, false)) readings_.erase(reading);
  // A peer's pod is read only after the watch has had time to bring the change.
  const auto* held = members_.find(pod.name);
  if (held == nullptr || held->uid != pod.uid || (held != own() && pod.version > held->version))
    doubt_watch(turn);
  replied(turn, std::move(pod), before);
}

void Mirror::read_failed(Turn& turn, const std::string& name, bool gone) {
  const auto reading = readings_.find(name);
  if (reading == readings_.end()) return;
  reading->second = {reading->second.since, turn.now + live_.timing.loop_wait};
  if (gone) doubt_watch(turn);
  if (gone || name != outside_.name) readings_.erase(reading);
}

void Mirror::send_due_requests(Turn& turn) {
  if (doubted_ && !listing() && turn.reached(next_list_)) {
    list_ = ++last_id_;
    list_again_ = false;
    highest_before_list_ = highest_;
    turn.ask(act::ListPods{list_, *selector_});
  }
  for (auto& [name, reading] : readings_) {
    if (reading.before || !turn.reached(reading.due)) continue;
    const auto* held = members_.find(name);
    reading.before = held != nullptr ? held->version : ResourceVersion{};
    turn.ask(act::ReadPod{name});
  }
}

void Mirror::advance(Turn& turn) {
  send_due_requests(turn);
  // The watch is lost if nothing is under way to bring it back, or if that takes too long.
  const bool trying = list_ != 0 || opening_ != 0;
  if (up_ && watch_ == 0 && (!trying || turn.reached(watch_changed_ + live_.timing.longest_silence())))
    up_ = false;
}

}  // namespace hush::machines
