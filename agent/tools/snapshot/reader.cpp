#include "tools/snapshot/reader.hpp"

#include <algorithm>

#include "base/names.hpp"
#include "base/text.hpp"
#include "tools/cluster/follower.hpp"
#include "tools/cluster/requests.hpp"
#include "tools/snapshot/delays.hpp"
#include "tools/snapshot/discover.hpp"
#include "tools/snapshot/patroni.hpp"
#include "tools/snapshot/report.hpp"
#include "tools/snapshot/rest_api.hpp"

namespace hush::snapshot {
namespace {

namespace json = boost::json;
using Kept = std::optional<json::value>;

// A namespace's ConfigMaps can be large, and Patroni keeps everything in annotations.
constexpr std::string_view kMetadataOnly =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
// Clusters that are asked at once, and how soon another joins them while they are slow to answer.
constexpr std::size_t kAtOnce = 8;
constexpr Duration kStagger = 40ms;

Kept keep_whole(JsonView object) {
  json::value copy = object.copy();
  copy.at("metadata").as_object().erase("managedFields");
  return copy;
}

// A Kubernetes cluster may have tens of thousands of other pods.
Kept keep_pod(JsonView pod) {
  const bool wanted = pod["metadata"]["ownerReferences"].find("kind", "StatefulSet").exists() ||
                      noted_status(pod) || runs_patroni(pod, built_in_presets());
  return wanted ? Kept(pod.copy()) : std::nullopt;
}

Kept keep_name(JsonView /*object*/) {
  return json::value();
}

// Patroni's objects have labels, and annotations that stand for its keys.
Kept keep_key(JsonView object) {
  const auto has = [&](const char* key) { return object.annotation(key).exists(); };
  const bool wanted = std::ranges::any_of(std::array{"initialize", "leader", "renewTime"}, has) ||
                      object.name().ends_with("-failover");
  return wanted ? keep_whole(object) : std::nullopt;
}

struct Source {
  Source(cluster::Session& session, const kube::Collection& objects, kube::Store<json::value>::Reader keep)
      : collection(objects), store(keep), follower(session, objects, store.handlers()) {}

  kube::Collection collection;
  kube::Store<json::value> store;
  cluster::Follower follower;
  std::string refusal;  // why it may not be listed, or ""
};

Task<> list_metadata(cluster::Session& session, Source& source) {
  net::Request request{.target = source.collection.path};
  request.headers.emplace_back("Accept", kMetadataOnly);
  const std::string body = co_await session.client().call(std::move(request));
  const json::value list = parse_json(body);
  const kube::Informer::Handlers handlers = source.store.handlers();
  for (const json::value& item : JsonView(list)["items"].items()) handlers.update(item);
}

std::vector<JsonView> views_of(const json::array& objects) {
  return {objects.begin(), objects.end()};
}

// One list of each resource in the session's scope, in the order in which they are read. The pods come after
// the reports, so that each report's pod is there unless it is really gone.
struct Lists {
  explicit Lists(cluster::Session& session, const std::string& in)
      : leases(session, {kube::path("coordination.k8s.io/v1", in, "leases"), kReportSelector}, keep_whole),
        report_maps(session, {kube::path("v1", in, "configmaps"), kReportSelector}, keep_whole),
        pods(session, {kube::path("v1", in, "pods")}, keep_pod),
        sets(session, {kube::path("apps/v1", in, "statefulsets")}, keep_whole),
        endpoints(session, {kube::path("v1", in, "endpoints")}, keep_key),
        config_maps(session, {kube::path("v1", in, "configmaps")}, keep_key),
        selected(session, session.pods(), keep_name) {
    if (session.selects()) all.push_back(&selected);
  }

  Source leases, report_maps, pods, sets, endpoints, config_maps, selected;
  std::vector<Source*> all{&leases, &report_maps, &pods, &sets, &endpoints, &config_maps};

  std::map<std::string, Objects> by_namespace() const {
    std::map<std::string, Objects> found;
    const auto add = [&](const Source& source, std::vector<JsonView> Objects::* list) {
      // A lock that is no longer followed would seem to expire.
      if (!source.follower.problem().empty()) return;
      for (const auto& [name, object] : source.store.items())
        (found[JsonView(object).namespace_name()].*list).emplace_back(object);
    };
    add(pods, &Objects::pods);
    if (pods.refusal.empty()) add(sets, &Objects::stateful_sets);
    add(endpoints, &Objects::endpoints);
    add(config_maps, &Objects::config_maps);
    for (const Source* source : {&leases, &report_maps}) {
      for (const auto& [name, object] : source->store.items()) {
        if (const auto report = parse_report(object)) found[report->name_space].reports.push_back(*report);
      }
    }
    return found;
  }

  void keep_selected(Snapshot& snapshot) const {
    const auto matches = [&](const Pod& pod) {
      return selected.store.items().contains(pod.qualified_name());
    };
    for (Cluster& cluster : snapshot.clusters) {
      for (Member& member : cluster.members) member.selected = member.pod && matches(*member.pod);
    }
    std::erase_if(snapshot.clusters,
                  [](const Cluster& each) { return std::ranges::none_of(each.members, &Member::selected); });
    std::erase_if(snapshot.strays, std::not_fn(matches));
    snapshot.orphans.clear();
  }
};

}  // namespace

struct Reader::State {
  std::shared_ptr<const Presets> own_presets;
  RestApi rest_api;
  Delays delays;
  std::optional<Lists> lists;
  std::map<std::string, json::value> manifests;  // by UID

  const Presets& presets() const { return own_presets ? *own_presets : built_in_presets(); }

  void remember(JsonView object) { manifests[object["metadata"]["uid"].str()] = *keep_whole(object); }
};

Reader::Reader(cluster::Session& session, const inject::Config* config)
    : session_(session), state_(new State{config == nullptr ? nullptr : config->presets, RestApi(session)}) {}

Reader::~Reader() = default;

Task<Snapshot> Reader::read() {
  const WallTime start = std::chrono::system_clock::now();
  Lists& lists = state_->lists.emplace(session_, session_.name_space());
  for (Source* source : lists.all) {
    try {
      Task<> listing =
          source == &lists.config_maps ? list_metadata(session_, *source) : source->follower.list();
      co_await std::move(listing);
    } catch (const Failure& failure) {
      if (!failure.refused(403) || source == &lists.selected) throw;
      source->refusal = session_.explain(failure);
    }
  }
  for (const Source* source : {&lists.pods, &lists.sets}) {
    for (const auto& [name, object] : source->store.items()) state_->remember(object);
  }
  Snapshot snapshot = latest();
  for (Cluster& cluster : snapshot.clusters) cluster.read_at = start;
  co_return snapshot;
}

Task<> Reader::follow() {
  for (Source* source : state_->lists->all) {
    if (source->refusal.empty()) co_await source->follower.watch();
  }
}

Snapshot Reader::latest() {
  const Lists& lists = *state_->lists;
  Snapshot snapshot;
  for (const auto& [name_space, objects] : lists.by_namespace())
    discover(objects, state_->presets(), std::chrono::system_clock::now(), snapshot);
  if (session_.selects()) lists.keep_selected(snapshot);

  // Of two stores, one that may not be read matters only if something is missing.
  const auto has_no_lock = [](const Cluster& cluster) { return !cluster.lock; };
  const bool locks_matter = std::ranges::any_of(snapshot.clusters, has_no_lock);
  const bool no_report = lists.leases.store.items().empty() && lists.report_maps.store.items().empty();
  const auto note = [&](const char* resource, const Source& source, bool matters = true) {
    if (!source.follower.problem().empty() && &source != &lists.endpoints && &source != &lists.config_maps)
      throw advice(source.follower.problem());
    if (matters && !source.refusal.empty()) snapshot.unread.emplace(resource, source.refusal);
  };
  note("pods", lists.pods);
  note("statefulsets", lists.sets);
  note("locks", lists.endpoints, locks_matter);
  note("locks", lists.config_maps, locks_matter);
  note("reports", lists.leases);
  note("reports", lists.report_maps, no_report);
  return snapshot;
}

bool Reader::reconnecting() const {
  return std::ranges::any_of(state_->lists->all, [](const Source* each) {
    return each->follower.reconnecting() && each->follower.problem().empty();
  });
}

Task<Cluster> Reader::read(Identity identity) {
  const WallTime start = std::chrono::system_clock::now();
  const std::string in = identity.name_space;
  kube::Collection selected{kube::path("v1", in, "pods")};
  for (const auto& [label, value] : identity.key)
    selected.label_selector.append(selected.label_selector.empty() ? "" : ",")
        .append(label)
        .append("=" + value);
  const json::array pods = co_await session_.list(selected);
  Objects objects{.pods = views_of(pods)};

  json::array sets;
  const Cluster first = assemble(identity, objects, state_->presets(), start);
  for (const std::string& name : first.identity.stateful_sets) {
    json::value set =
        co_await cluster::get_if_exists(session_, kube::path("apps/v1", in, "statefulsets", name));
    if (!set.is_null()) sets.push_back(std::move(set));
  }
  for (const Member& member : first.members) {
    if (!member.has_agent()) continue;
    const ReportStore& store = kReportStores.at(member.pod->reports_to_config_map ? 1 : 0);
    const std::string path = kube::path(store.group_version, in, store.resource, report_name(member.name));
    const json::value object = co_await cluster::get_if_exists(session_, path);
    if (const auto report = parse_report(object)) objects.reports.push_back(*report);
  }
  // The lock last: a request for a switchover that has gone by then was refused, or has changed the leader.
  json::array keys;
  const std::array names{identity.name + "-config", identity.name + "-sync", identity.name + "-failover",
                         identity.lock_name()};
  for (const std::string& name : names) {
    if (identity.store.empty()) break;
    keys.push_back(co_await cluster::get_if_exists(session_, kube::path("v1", in, identity.store, name)));
  }

  objects.stateful_sets = views_of(sets);
  objects.endpoints = objects.config_maps = views_of(keys);
  for (const JsonView pod : pods) state_->remember(pod);
  for (const JsonView set : sets) state_->remember(set);
  co_return assemble(std::move(identity), objects, state_->presets(), start);
}

Task<> Reader::ask_patroni(std::span<Cluster> clusters, Ask whom) {
  const std::function<Task<>(std::size_t)> ask = [&](std::size_t i) {
    return state_->rest_api.ask(clusters[i], whom == Ask::leader);
  };
  co_await cluster::in_parallel(clusters.size(), kAtOnce, ask, kStagger);
}

Task<> Reader::ask_about_delays(std::span<Cluster> clusters, std::span<const Cluster> earlier) {
  const std::function<Task<>(std::size_t)> ask = [&](std::size_t i) {
    return state_->delays.ask(session_, clusters[i], clusters[i].among(earlier));
  };
  co_await cluster::in_parallel(clusters.size(), kAtOnce, ask);
}

Task<> Reader::read_services(std::span<Cluster> clusters) {
  std::map<std::string, Fact<std::vector<Service>>> known;
  for (Cluster& each : clusters) {
    const std::string& in = each.identity.name_space;
    if (!known.contains(in)) {
      const kube::Collection of_services{kube::path("v1", in, "services")};
      const kube::Collection of_slices{kube::path("discovery.k8s.io/v1", in, "endpointslices")};
      const auto services = co_await cluster::attempt(session_, session_.list(of_services));
      const auto slices = co_await cluster::attempt(session_, session_.list(of_slices));
      auto& found = known[in];
      if (services && slices) {
        found.emplace();
        for (const JsonView service : *services) found->push_back(parse_service(service, views_of(*slices)));
      } else {
        found.why_unknown = (services ? slices : services).error().message;
      }
    }
    each.services = known[in];
  }
}

json::value Reader::manifest(const std::string& uid) const {
  const auto found = state_->manifests.find(uid);
  return found == state_->manifests.end() ? json::value() : found->second;
}

Failure no_such_cluster(std::string_view name, const cluster::Session& session) {
  return advice("no member of " + in_quotes(name) + " was found " + session.where() +
                "; `patroni-hush status -A` lists the clusters");
}

}  // namespace hush::snapshot
