#include "tools/status/fleet.hpp"

#include <algorithm>

#include "injector/inject/config.hpp"
#include "injector/inject/detect.hpp"
#include "tools/status/roster.hpp"

namespace hush::status {
namespace {

// A Patroni that has never run has left no status on its pod.
bool is_to_run_patroni(JsonView pod) {
  static const inject::Config kDefaults = inject::parse_config("", {});
  return !is_finished(pod) &&
         std::holds_alternative<inject::Detected>(inject::detect(pod, *kDefaults.presets));
}

std::optional<PodSummary> read_pod(JsonView pod) {
  PodSummary summary = summarise(pod);
  summary.is_member = summary.is_member || is_to_run_patroni(pod);
  if (!summary.is_member) return std::nullopt;
  return summary;
}

}  // namespace

template <class T>
Fleet::Source<T>::Source(cluster::Session& session, kube::Collection collection,
                         std::optional<T> (*read)(JsonView))
    : follower(session, std::move(collection),
               {.begin_list =
                    [this] {
                      listing = true;
                      listed.clear();
                    },
                .end_list =
                    [this] {
                      listing = false;
                      items = std::exchange(listed, {});
                    },
                .update =
                    [this, read](const boost::json::value& object) {
                      auto& current = listing ? listed : items;
                      const std::string name = JsonView(object).qualified_name();
                      current.erase(name);
                      if (auto item = read(object)) current.emplace(name, std::move(*item));
                    },
                .remove = [this](const std::string& name) { items.erase(name); }}) {}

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
  if (!listed && selects()) throw advice(warning_);
  if (!warning_.empty() && members({}).empty()) throw advice(about_stores.empty() ? warning_ : about_stores);
}

Task<> Fleet::follow() {
  for (cluster::Follower* follower : followers_) co_await follower->watch();
}

std::vector<Member> Fleet::reports() const {
  std::vector<Member> all;
  for (const auto& store : stores_) {
    for (const auto& [name, member] : store.items) all.push_back(member);
  }
  return in_order(std::move(all));
}

std::vector<Member> Fleet::members(WallTime now) const {
  if (!pods_) return without_pods(reports(), now);
  std::vector<PodSummary> pods;
  pods.reserve(pods_->items.size());
  for (const auto& [name, pod] : pods_->items) pods.push_back(pod);
  return join(reports(), pods, selects(), now);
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
