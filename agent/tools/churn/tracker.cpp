#include "tools/churn/tracker.hpp"

#include <algorithm>
#include <utility>

#include <boost/json/serialize.hpp>

namespace hush::churn {

void Tracker::observe(boost::json::value object, Seconds now) {
  const JsonView current = object;
  const auto [entry, is_new] = objects_.try_emplace(current.qualified_name());
  Tracked& tracked = entry->second;
  if (is_new) tracked.first_seen = now;
  if (std::exchange(tracked.deleted, std::nullopt)) --deleted_;
  tracked.listing = listing_;

  std::string uid = current["metadata"]["uid"].str();
  std::string version = current["metadata"]["resourceVersion"].str();
  const bool known = !tracked.last.empty() && tracked.uid == uid;
  if (known && tracked.version == version) return;

  if (std::string cluster = patroni_cluster_of(current); !cluster.empty())
    tracked.cluster = std::move(cluster);
  Total* total = tracked.cluster.empty() ? nullptr : &totals_[tracked.cluster];
  const std::size_t size = known && total != nullptr ? boost::json::serialize(object).size() : 0;

  redact(object, secrets_);
  if (known) {
    if (!tracked.history) tracked.history.emplace(tracked.first_seen, window_);
    const Write write = describe_write(tracked.last.restore(), object);
    tracked.history->record(write, now);
    if (total != nullptr) total->count(write.nature, size);
    ++writes_;
  } else if (tracked.history) {
    tracked.history->forget_values();
  }
  tracked.has_agent = current.annotation("patroni-hush/peer").exists();
  tracked.uid = std::move(uid);
  tracked.version = std::move(version);
  forget_ownership(object);
  tracked.last = Packed(object);
}

void Tracker::remove(const std::string& qualified_name, Seconds now) {
  const auto entry = objects_.find(qualified_name);
  if (entry == objects_.end() || entry->second.deleted) return;
  if (!entry->second.history) {
    objects_.erase(entry);
    return;
  }
  entry->second.deleted = now;
  entry->second.last = {};
  // Dropping many at a time keeps the search rare.
  if (++deleted_ >= 2 * kMaxDeleted) drop_quietest_deleted();
}

void Tracker::end_list(Seconds now) {
  if (writes_ > writes_before_list_) ++gaps_;
  std::vector<std::string> missing;
  for (const auto& [name, tracked] : objects_) {
    if (tracked.listing != listing_) missing.push_back(name);
  }
  for (const std::string& name : missing) remove(name, now);
}

void Tracker::drop_quietest_deleted() {
  std::vector<std::pair<std::size_t, std::string>> deleted;
  for (const auto& [name, tracked] : objects_) {
    if (tracked.deleted && tracked.history) deleted.emplace_back(tracked.history->writes(), name);
  }
  std::ranges::sort(deleted);
  deleted.resize(deleted.size() - kMaxDeleted);
  for (const auto& [writes, name] : deleted) objects_.erase(name);
  deleted_ = kMaxDeleted;
}

}  // namespace hush::churn
