#include "tools/snapshot/discover.hpp"

#include <algorithm>
#include <set>

#include "net/address.hpp"
#include "tools/snapshot/patroni.hpp"

namespace hush::snapshot {
namespace {

constexpr std::string_view kConfigSuffix = "-config";
// A mistyped count of replicas must not fill the screen.
constexpr std::int64_t kMostMissing = 20;

// A pod, or a StatefulSet's template.
struct Candidate {
  JsonView object;  // the pod or the StatefulSet
  Labels labels;
  bool runs_patroni = false;
  Identity by_labels;  // its cluster, if Patroni's objects are not found
  Member member;       // of a pod

  bool belongs_to(const Identity& identity) const {
    if (identity.store.empty()) return by_labels.name == identity.name;
    return has_labels(labels, member.pod ? identity.key : identity.labels);
  }
};

struct Candidates {
  std::vector<Candidate> pods;
  std::vector<Candidate> sets;
};

Candidate candidate(JsonView object, JsonView pod, const std::string& set, const Presets& presets) {
  Identity identity{.name_space = object.namespace_name(), .scope = scope_of(pod)};
  if (identity.scope.empty()) identity.scope = set;
  const std::string group = pod.label("citus-group").str();
  identity.name = identity.scope + (group.empty() ? "" : "-" + group);
  return {object, to_labels(pod["metadata"]["labels"]), runs_patroni(pod, presets), std::move(identity)};
}

// A member that has moved from one store to the other has two reports, and an earlier pod may have left one.
std::optional<Report> report_of(const Pod& pod, const std::vector<Report>& reports) {
  std::optional<Report> newest;
  for (const Report& report : reports) {
    // A pod that is deleted with orphan propagation, as by Zalando's operator, takes its name off the report.
    const bool is_own = report.owner_uid.empty() ? !report.readable || report.reported_at >= pod.created
                                                 : report.owner_uid == pod.uid;
    if (pod.agent && report.name == pod.name && is_own &&
        (!newest || report.reported_at > newest->reported_at))
      newest = report;
  }
  return newest;
}

Candidates candidates_among(const Objects& objects, const Presets& presets) {
  Candidates found;
  for (const JsonView object : objects.pods) {
    const Pod pod = parse_pod(object, presets);
    if (is_finished(object) && pod.stateful_set.empty()) continue;
    Candidate& each = found.pods.emplace_back(candidate(object, object, pod.stateful_set, presets));
    each.member = {.name = pod.name,
                   .pod = pod,
                   .noted = noted_status(object),
                   .report = report_of(pod, objects.reports)};
    each.runs_patroni = each.runs_patroni || each.member.noted;
    if (each.member.noted && each.by_labels.name.empty())
      each.by_labels.name = each.by_labels.scope = pod.name;
  }
  for (const JsonView set : objects.stateful_sets) {
    if (!set["metadata"]["deletionTimestamp"].exists())
      found.sets.push_back(candidate(set, set["spec"]["template"], set.name(), presets));
  }
  return found;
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

// Others add labels of their own to both sides, so a label counts only if a member has it too. Templates
// speak for a cluster that has no pod.
std::optional<Identity> identify(JsonView config, const Candidates& all) {
  const std::string name = config.name();
  if (!name.ends_with(kConfigSuffix) || !config.annotation("initialize").exists()) return std::nullopt;
  Identity identity{.name_space = config.namespace_name(),
                    .name = name.substr(0, name.size() - kConfigSuffix.size())};
  const Labels own = to_labels(config["metadata"]["labels"]);
  read_scope(own, identity);

  for (const auto* list : {&all.pods, &all.sets}) {
    for (const Candidate& each : *list) {
      const auto is_shared = [&](const auto& label) {
        return value_of(each.labels, label.first) == label.second;
      };
      const auto differs = [&](const auto& label) {
        return each.labels.contains(label.first) && !is_shared(label);
      };
      if (!each.runs_patroni || std::ranges::none_of(identity.key, is_shared) ||
          std::ranges::any_of(identity.key, differs))
        continue;
      Labels shared;
      std::ranges::set_intersection(own, each.labels, std::inserter(shared, shared.end()));
      if (shared.size() > identity.labels.size()) identity.labels = std::move(shared);
    }
    if (!identity.labels.empty()) break;
  }
  std::erase_if(identity.key, [&](const auto& label) { return !identity.labels.contains(label.first); });
  return identity.key.empty() ? std::nullopt : std::optional(identity);
}

JsonView stored(const Identity& identity, const Objects& objects, const std::string& name) {
  const auto& store = identity.store == "endpoints" ? objects.endpoints : objects.config_maps;
  const auto found = std::ranges::find(store, name, &JsonView::name);
  return found == store.end() ? JsonView() : *found;
}

// `kubectl debug --copy-to` can keep a member's labels, and its status, which then gives another's address.
// `out_of_place`: no StatefulSet owns the pod though its cluster has some, or no label names its cluster.
bool is_copy(const Member& member, const Candidates& all, bool out_of_place) {
  if (!member.pod->stateful_set.empty()) return false;
  if (!member.noted) return out_of_place;
  const std::string& url = member.noted->api_url;
  const std::string host = net::parse_url(url).value_or(net::Url()).address.host;
  if (host == member.pod->ip || host.substr(0, host.find('.')) == member.name) return false;
  return out_of_place || std::ranges::any_of(all.pods, [&](const Candidate& other) {
           return other.member.status().api_url == url && other.member.pod->created < member.pod->created;
         });
}

void add_set(JsonView set, const Candidates& all, std::map<std::string, Member>& members) {
  const std::int64_t first = set["spec"]["ordinals"]["start"].integer().value_or(0);
  const std::int64_t count =
      std::min(set["spec"]["replicas"].integer().value_or(1), std::ssize(all.pods) + kMostMissing);
  for (std::int64_t ordinal = first; ordinal < first + count; ++ordinal) {
    const std::string name = set.name() + "-" + std::to_string(ordinal);
    Member& member = members[name];
    for (const Candidate& pod : all.pods) {
      if (pod.member.name == name) member = pod.member;
    }
    member.name = name;
    if (!member.pod || member.pod->stateful_set == set.name())
      member.set = parse_stateful_set(set, ordinal, member.pod ? &*member.pod : nullptr);
  }
}

Cluster build(Identity identity, const Objects& objects, const Candidates& all, WallTime now) {
  std::set<std::string> sets(identity.stateful_sets.begin(), identity.stateful_sets.end());
  for (const Candidate& pod : all.pods) {
    if (pod.runs_patroni && pod.belongs_to(identity)) sets.insert(pod.member.pod->stateful_set);
  }
  // PGO has one for each member, and that member's pod may be missing.
  for (const Candidate& set : all.sets) {
    const bool has_no_pod = set.object["status"]["replicas"].integer().value_or(0) == 0;
    if (set.belongs_to(identity) && (set.runs_patroni || (has_no_pod && !identity.store.empty())))
      sets.insert(set.object.name());
  }
  sets.erase("");
  identity.stateful_sets.assign(sets.begin(), sets.end());

  std::map<std::string, Member> members;
  for (const Candidate& pod : all.pods) {
    if (pod.runs_patroni && pod.belongs_to(identity) && !is_copy(pod.member, all, !sets.empty()))
      members[pod.member.name] = pod.member;
  }
  for (const Candidate& set : all.sets) {
    if (sets.contains(set.object.name())) add_set(set.object, all, members);
  }

  Cluster cluster{.identity = identity, .read_at = now};
  cluster.lock.why_unknown = "no Endpoints or ConfigMap of Patroni's has its pods' labels";
  if (!identity.store.empty()) {
    const JsonView config = stored(identity, objects, identity.name + "-config");
    cluster.lock = parse_lock(stored(identity, objects, identity.lock_name()), config);
    cluster.config = parse_config(config);
    cluster.sync = parse_sync(stored(identity, objects, identity.name + "-sync"));
    cluster.switchover = parse_switchover(stored(identity, objects, identity.name + "-failover"));
  }
  for (auto& [name, member] : members) {
    if (cluster.config.delays_replay) member.delayed = true;
    cluster.members.push_back(std::move(member));
  }
  return cluster;
}

}  // namespace

void discover(const Objects& objects, const Presets& presets, WallTime now, Snapshot& snapshot) {
  Candidates all = candidates_among(objects, presets);
  std::map<std::string, Cluster> clusters;
  const auto search = [&](const std::vector<JsonView>& store, std::string_view resource) {
    for (const JsonView object : store) {
      auto identity = identify(object, all);
      if (!identity) continue;
      identity->store = resource;
      Cluster cluster = build(*identity, objects, all, now);
      // A cluster that has moved from one store to the other leaves its old objects behind.
      Cluster& kept = clusters[identity->name];
      if (!kept.lock || cluster.lock->renewed > kept.lock->renewed) kept = std::move(cluster);
    }
  };
  search(objects.endpoints, "endpoints");
  search(objects.config_maps, "configmaps");

  const auto is_placed = [&](const Candidate& each) {
    return std::ranges::any_of(clusters, [&](const auto& entry) {
      const Identity& identity = entry.second.identity;
      return each.belongs_to(identity) || entry.second.find(each.object.name()) != nullptr ||
             std::ranges::count(identity.stateful_sets, each.object.name()) > 0;
    });
  };
  for (const auto* list : {&all.pods, &all.sets}) {
    for (const Candidate& each : *list) {
      if (!each.runs_patroni || each.by_labels.name.empty() || is_placed(each)) continue;
      if (each.member.pod && is_copy(each.member, all, each.by_labels.name == each.member.name)) continue;
      clusters.try_emplace(each.by_labels.name, build(each.by_labels, objects, all, now));
    }
  }

  std::set<std::string> members;
  for (auto& [name, cluster] : clusters) {
    for (const Member& member : cluster.members) members.insert(member.name);
    snapshot.clusters.push_back(std::move(cluster));
  }
  for (Candidate& pod : all.pods) {
    if (pod.runs_patroni && members.insert(pod.member.name).second)
      snapshot.strays.push_back(std::move(*pod.member.pod));
  }
  std::vector<Report> reports = objects.reports;
  std::ranges::sort(reports, std::greater(), &Report::reported_at);
  for (const Report& report : reports) {
    if (members.insert(report.name).second) snapshot.orphans.push_back(report);
  }
}

Cluster assemble(Identity identity, const Objects& objects, const Presets& presets, WallTime now) {
  return build(std::move(identity), objects, candidates_among(objects, presets), now);
}

}  // namespace hush::snapshot
