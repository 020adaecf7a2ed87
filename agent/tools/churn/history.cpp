#include "tools/churn/history.hpp"

#include <algorithm>

namespace hush::churn {
namespace {

// Enough to see a value come back after each of three other writers has had a turn.
constexpr std::size_t kRememberedValues = 4;

// The entry for `key`. In a full map it replaces the one that was written least.
template <class Entry>
Entry& bounded_entry(std::map<std::string, Entry>& map, const std::string& key, std::size_t limit) {
  if (map.size() >= limit && !map.contains(key)) {
    map.erase(std::ranges::min_element(map, {}, [](const auto& entry) { return entry.second.writes; }));
  }
  return map[key];
}

}  // namespace

void History::record(const Write& write, Seconds now) {
  ++writes_;
  ++natures_[write.nature];
  // This write overtakes the reads of the last `window_`, but for those that the one before overtook.
  // So a burst counts for little more than one write, which a rate alone would not show.
  exposed_ += std::min(now - last_write_, window_);
  last_write_ = now;

  ManagerHistory& manager = bounded_entry(managers_, write.writer.manager, kMaxManagers);
  ++manager.writes;
  if (std::ranges::any_of(write.changes, in_status, &Change::path)) {
    ++manager.status_writes;
    if (write.writer.applied) ++manager.status_applies;
  }
  for (const Change& change : write.changes) record_change(change, write.writer.manager, write.nature);
}

void History::record_change(const Change& change, const std::string& manager, Nature nature) {
  FieldHistory& field = bounded_entry(fields_, to_string(change.path), kMaxFields);
  ++field.writes;
  field.reports_state = in_status(change.path) || nature != Nature::other;

  auto& recent = field.recent;
  if (recent.empty() || recent.back().digest != change.before) recent = {{.digest = change.before}};
  const auto earlier = std::ranges::find(recent, change.after, &FieldHistory::Value::digest);
  if (earlier != recent.end()) {
    ++field.flips;
    for (const std::string& flipper : {manager, recent.back().set_by}) {
      if (!flipper.empty() && field.flippers.size() < kMaxManagers) field.flippers.insert(flipper);
    }
    recent.erase(earlier);
  } else if (recent.size() == kRememberedValues) {
    recent.erase(recent.begin());
  }
  recent.push_back({.digest = change.after, .set_by = manager});
}

void History::forget_values() {
  for (auto& [name, field] : fields_) field.recent.clear();
}

std::size_t History::writes(Nature nature) const {
  const auto found = natures_.find(nature);
  return found == natures_.end() ? 0 : found->second;
}

}  // namespace hush::churn
