#include "tools/status/fleet.hpp"

#include <algorithm>
#include <set>

#include "tools/status/patroni.hpp"
#include "tools/status/roster.hpp"

namespace hush::status {
namespace {

std::optional<PodSummary> read_pod(JsonView pod) {
  PodSummary summary = summarise(pod);
  // A Patroni that has never run has left no status on its pod.
  summary.is_member = !summary.patroni_container.empty() && !is_finished(pod);
  if (!summary.is_member) return std::nullopt;
  return summary;
}

}  // namespace

Task<bool> Fleet::list(cluster::Follower& follower) {
  try {
    co_await follower.list();
  } catch (const Failure& error) {
    if (!error.refused(403)) throw;
    warning_ = session_.explain(error);
    co_return false;
  }
  followers_.push_back(&follower);
  co_return true;
}

Task<> Fleet::list_stores() {
  // The usual store last, so that its refusal is the one that is named.
  for (auto store = kStores.rbegin(); store != kStores.rend(); ++store) {
    kube::Collection collection{kube::path(store->group_version, session_.name_space(), store->resource),
                                report_selector()};
    cluster::Follower& follower = stores_.emplace_back(session_, std::move(collection), read_member).follower;
    const bool listed = co_await list(follower);
    if (!listed) stores_.pop_back();
  }
}

Task<> Fleet::load_reports() {
  co_await list_stores();
  if (!warning_.empty() && reports().empty()) throw advice(warning_);
}

Task<> Fleet::load() {
  co_await list_stores();
  const std::string about_stores = warning_;
  cluster::Follower& follower = pods_.emplace(session_, session_.pods(), read_pod).follower;
  const bool listed = co_await list(follower);
  if (!listed) pods_.reset();
  if (!listed && session_.selects()) throw advice(warning_);
  if (!warning_.empty() && members({}).empty()) throw advice(about_stores.empty() ? warning_ : about_stores);
  if (!listed || session_.selects()) co_return;

  const kube::Collection sets{kube::path("apps/v1", session_.name_space(), "statefulsets")};
  if (!co_await list(sets_.emplace(session_, sets, summarise_set).follower)) sets_.reset();
}

Task<> Fleet::ask_old_patronis() {
  if (!pods_) co_return;
  std::set<std::pair<std::string, std::string>> old;
  for (const auto& [name, pod] : pods_->store.items()) {
    if (pod.replication == kReplicationUnknown) old.emplace(pod.name_space, pod.database);
  }
  std::vector<PodSummary> pods;
  for (const auto& [name, pod] : pods_->store.items()) {
    if (old.contains({pod.name_space, pod.database})) pods.push_back(pod);
  }
  Answers answers = co_await ask_patronis(session_, pods);
  answers_.clear();
  for (const PodSummary& pod : pods)
    answers_[{pod.name_space, pod.database}].push_back(std::move(answers[pod.name_space + "/" + pod.name]));
}

Task<> Fleet::follow() {
  for (cluster::Follower* follower : followers_) co_await follower->watch();
}

std::vector<Member> Fleet::reports() const {
  std::vector<Member> all;
  for (const auto& source : stores_) {
    for (const auto& [name, member] : source.store.items()) all.push_back(member);
  }
  return in_order(std::move(all));
}

std::vector<Member> Fleet::members(WallTime now) const {
  if (!pods_) return without_pods(reports(), now);
  std::vector<PodSummary> pods;
  for (const auto& [name, pod] : pods_->store.items()) {
    PodSummary& copy = pods.emplace_back(pod);
    const auto answers = answers_.find({pod.name_space, pod.database});
    if (answers != answers_.end()) find_sender(copy, {answers->second.begin(), answers->second.end()});
  }
  std::vector<Member> members = join(reports(), pods, session_.selects(), now);
  if (!sets_) return members;
  std::vector<SetSummary> sets;
  for (const auto& [name, set] : sets_->store.items()) sets.push_back(set);
  return with_missing(std::move(members), sets);
}

bool Fleet::reconnecting() const {
  return std::ranges::any_of(followers_, &cluster::Follower::reconnecting);
}

std::string Fleet::problem() const {
  for (const cluster::Follower* follower : followers_) {
    if (!follower->problem().empty()) return follower->problem();
  }
  return "";
}

}  // namespace hush::status
