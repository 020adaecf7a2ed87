#include "tools/rollout/cluster.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
#include "tools/rollout/injection.hpp"

namespace hush::rollout {
namespace {

namespace json = boost::json;

constexpr std::string_view kConfigSuffix = "-config";

Labels as_labels(JsonView map) {
  Labels labels;
  for (const auto& label : map.members()) labels.emplace(label.key(), JsonView(label.value()).text());
  return labels;
}

// Patroni names its objects "<scope>-config", or "<scope>-<group>-config", and has both parts in labels.
void read_scope(const Labels& labels, Identity& identity) {
  const auto with_value = [&](std::string_view wanted) {
    Labels found = labels;
    std::erase_if(found, [&](const auto& label) { return label.second != wanted; });
    return found;
  };
  identity.scope = identity.name;
  identity.key = with_value(identity.name);
  const std::size_t dash = identity.name.rfind('-');
  if (!identity.key.empty() || dash == std::string::npos) return;
  Labels group = with_value(identity.name.substr(dash + 1));
  if (group.empty()) return;
  identity.scope.resize(dash);
  identity.key = with_value(identity.scope);
  if (!identity.key.empty()) identity.key.merge(group);
}

// Others add labels of their own to both sides, so a label counts only if a member has it too.
std::optional<Identity> identify(JsonView config, const json::array& pods) {
  const std::string name = config.name();
  if (!name.ends_with(kConfigSuffix) || !config.annotation("initialize").exists()) return std::nullopt;
  Identity identity;
  identity.name_space = config.namespace_name();
  identity.name = name.substr(0, name.size() - kConfigSuffix.size());
  const Labels own = as_labels(config["metadata"]["labels"]);
  read_scope(own, identity);

  for (const JsonView pod : pods) {
    const auto is_shared = [&](const auto& label) { return pod.label(label.first).text() == label.second; };
    const auto differs = [&](const auto& label) {
      return pod.label(label.first).exists() && !is_shared(label);
    };
    if (std::ranges::none_of(identity.key, is_shared) || std::ranges::any_of(identity.key, differs) ||
        !is_member_pod(pod)) {
      continue;
    }
    Labels shared = own;
    std::erase_if(shared, std::not_fn(is_shared));
    if (shared.size() > identity.labels.size()) identity.labels = std::move(shared);
  }
  std::erase_if(identity.key, [&](const auto& label) { return !identity.labels.contains(label.first); });
  if (identity.key.empty()) return std::nullopt;
  return identity;
}

void add_stateful_sets(const Inventory& inventory, Identity& identity) {
  std::set<std::string> names;
  for (const JsonView pod : inventory.pods) {
    if (has_labels(pod, identity.key) && is_member_pod(pod)) names.insert(stateful_set_of(pod));
  }
  // PGO has one for each member, and that member's pod may be missing.
  for (const JsonView set : inventory.stateful_sets) {
    if (has_labels(set["spec"]["template"], identity.labels)) names.insert(set.name());
  }
  names.erase("");
  identity.stateful_sets.assign(names.begin(), names.end());
}

std::optional<status::WallTime> last_renewal(const Identity& identity, const Inventory& inventory) {
  for (const JsonView object : identity.store == "endpoints" ? inventory.endpoints : inventory.config_maps) {
    if (object.name() == identity.lock_name()) return object.annotation("renewTime").time();
  }
  return std::nullopt;
}

// For a pod that none of Patroni's objects belongs to.
Identity stray_of(JsonView pod, const Inventory& inventory) {
  Identity stray;
  stray.name_space = pod.namespace_name();
  stray.scope = stray.name = stateful_set_of(pod).empty() ? pod.name() : stateful_set_of(pod);
  for (const JsonView set : inventory.stateful_sets) {
    if (set.name() != stray.name || has_patroni_status(pod)) continue;
    stray.key = as_labels(set["spec"]["selector"]["matchLabels"]);
    stray.stateful_sets = {stray.name};
  }
  return stray;
}

}  // namespace

std::string Identity::selector() const {
  std::string text;
  for (const auto& [label, value] : key)
    text += fmt::format("{}{}={}", text.empty() ? "" : ",", label, value);
  return text;
}

JsonView Member::postgres_cluster() const {
  return JsonView(stateful_set)["metadata"]["ownerReferences"].find("kind", "PostgresCluster");
}

std::int64_t Member::ordinal() const {
  return parse_integer<std::int64_t>(std::string_view(name).substr(name.rfind('-') + 1)).value_or(0);
}

bool Member::is_below_partition() const {
  const JsonView spec = JsonView(stateful_set)["spec"];
  return ordinal() - spec["ordinals"]["start"].integer().value_or(0) <
         spec["updateStrategy"]["rollingUpdate"]["partition"].integer().value_or(0);
}

std::string_view Member::next_revision() const {
  return JsonView(stateful_set)["status"][is_below_partition() ? "currentRevision" : "updateRevision"].text();
}

bool Member::is_outdated() const {
  const JsonView set = stateful_set;
  if (!set.exists() || pod.is_null()) return false;
  return set["status"]["observedGeneration"].integer() != set["metadata"]["generation"].integer() ||
         JsonView(pod).label("controller-revision-hash").text() != next_revision();
}

bool Member::comes_before(const Member& other) const {
  const JsonView set = stateful_set;
  return set["spec"]["podManagementPolicy"].text() == "OrderedReady" &&
         set.name() == JsonView(other.stateful_set).name() && ordinal() < other.ordinal();
}

std::chrono::seconds Cluster::ttl() const {
  const auto in_lock = parse_integer<std::int64_t>(JsonView(lock).annotation("ttl").text());
  return std::chrono::seconds(in_lock.value_or(JsonView(config)["ttl"].integer().value_or(30)));
}

bool Cluster::is_held_back(const Member& member) const {
  return member.pod.is_null() && std::ranges::any_of(members, [&](const Member& earlier) {
           return earlier.comes_before(member) && !why_broken(earlier.pod).empty();
         });
}

const Member* Cluster::find(std::string_view name) const {
  const auto found = std::ranges::find(members, name, &Member::name);
  return found == members.end() ? nullptr : &*found;
}

const Member* Cluster::leader() const {
  return find(JsonView(lock).annotation("leader").text());
}

bool has_patroni_status(JsonView pod) {
  const json::value status = parse_json(pod.annotation("status").text());
  return JsonView(status)["api_url"].exists();
}

bool is_member_pod(JsonView pod) {
  return has_patroni_status(pod) || (pod.label(kAgentLabel).exists() && !stateful_set_of(pod).empty());
}

bool has_labels(JsonView object, const Labels& labels) {
  return std::ranges::all_of(labels, [&](const auto& label) {
    return object.label(label.first).exists() && object.label(label.first).text() == label.second;
  });
}

std::string stateful_set_of(JsonView pod) {
  const JsonView owner = pod["metadata"]["ownerReferences"].find("kind", "StatefulSet");
  return owner["apiVersion"].text() == "apps/v1" && owner["controller"].is_true() ? owner["name"].str() : "";
}

std::vector<Identity> find_clusters(const Inventory& inventory) {
  std::map<std::string, Identity> found;
  const auto search = [&](const json::array& objects, std::string_view store) {
    for (const JsonView object : objects) {
      auto identity = identify(object, inventory.pods);
      if (!identity) continue;
      identity->store = store;
      add_stateful_sets(inventory, *identity);
      // A cluster that has moved from one store to the other leaves its old objects behind.
      const auto [earlier, is_new] = found.emplace(identity->name, *identity);
      if (!is_new && last_renewal(*identity, inventory) > last_renewal(earlier->second, inventory))
        earlier->second = *identity;
    }
  };
  search(inventory.endpoints, "endpoints");
  search(inventory.config_maps, "configmaps");

  std::map<std::string, Identity> strays;
  for (const JsonView pod : inventory.pods) {
    const auto holds_it = [&](const auto& entry) { return has_labels(pod, entry.second.key); };
    if (!is_member_pod(pod) || std::ranges::any_of(found, holds_it)) continue;
    Identity stray = stray_of(pod, inventory);
    if (has_patroni_status(pod)) strays.erase(stray.name);
    strays.emplace(stray.name, stray);
  }
  found.merge(strays);

  std::vector<Identity> clusters;
  clusters.reserve(found.size());
  for (auto& [name, identity] : found) clusters.push_back(std::move(identity));
  return clusters;
}

std::vector<Member> find_members(const json::array& pods, const json::array& stateful_sets) {
  std::map<std::string, Member> found;
  for (const JsonView set : stateful_sets) {
    if (set["metadata"]["deletionTimestamp"].exists()) continue;
    const std::int64_t first = set["spec"]["ordinals"]["start"].integer().value_or(0);
    for (std::int64_t i = 0; i < set["spec"]["replicas"].integer().value_or(1); ++i)
      found[fmt::format("{}-{}", set.name(), first + i)].stateful_set = set.copy();
  }
  for (const JsonView pod : pods) {
    if (!has_patroni_status(pod) && !found.contains(pod.name())) continue;
    Member& member = found[pod.name()];
    member.pod = pod.copy();
    member.status = parse_json(pod.annotation("status").text());
    if (stateful_set_of(pod) != JsonView(member.stateful_set).name()) member.stateful_set = nullptr;
  }

  std::vector<Member> members;
  members.reserve(found.size());
  for (auto& [name, member] : found) {
    member.name = name;
    members.push_back(std::move(member));
  }
  return members;
}

std::optional<status::Member> own_report(const Member& member, JsonView object) {
  if (!object["metadata"]["ownerReferences"].find("uid", member.uid()).exists()) return std::nullopt;
  auto report = status::read_member(object);
  return report && report->readable ? report : std::nullopt;
}

}  // namespace hush::rollout
