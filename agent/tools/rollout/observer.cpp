#include "tools/rollout/observer.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/names.hpp"
#include "base/text.hpp"
#include "injector/inject/inject.hpp"
#include "tools/rollout/injection.hpp"
#include "tools/rollout/manifests.hpp"

namespace hush::rollout {
namespace {

// A namespace's ConfigMaps can be large, and Patroni keeps everything in annotations.
constexpr std::string_view kMetadataOnly =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

// Patroni guards only the requests that change something, so GET /patroni needs no login.
std::string proxy_path(const Member& member) {
  const std::string_view url = JsonView(member.status)["api_url"].text();
  const std::size_t colon = url.rfind(':');
  const auto port = parse_integer<std::uint16_t>(url.substr(colon + 1, url.find('/', colon) - colon - 1));
  const JsonView pod = member.pod;
  if (!port || pod["status"]["phase"].text() != "Running") return "";
  return fmt::format("{}/{}:{}:{}/proxy/patroni", kube::path("v1", pod.namespace_name(), "pods"),
                     url.starts_with("https:") ? "https" : "http", net::percent_encode(member.name), *port);
}

}  // namespace

Task<json::value> get_if_exists(cluster::Session& session, std::string path) {
  try {
    json::value object = co_await session.get(std::move(path));
    co_return object;
  } catch (const Failure& failure) {
    if (!failure.refused(404)) throw;
  }
  co_return json::value();
}

Task<json::array> Observer::list_metadata(std::string path) {
  net::Request request{.target = std::move(path)};
  request.headers.emplace_back("Accept", kMetadataOnly);
  const std::string body = co_await session_.client().call(std::move(request));
  const json::value list = parse_json(body);
  const auto items = JsonView(list)["items"].items();
  co_return json::array(items.begin(), items.end());
}

Task<bool> Observer::is_webhook_changing() {
  const kube::Collection webhooks{kube::path("v1", "", "pods"), "app.kubernetes.io/name=patroni-hush"};
  json::array pods;
  try {
    pods = co_await session_.list(webhooks);
  } catch (const Failure& failure) {
    if (!failure.refused(403)) throw;
  }
  co_return is_changing(pods, std::chrono::system_clock::now());
}

Task<std::vector<Identity>> Observer::discover() {
  std::map<std::string, Inventory> inventories;
  const std::function<void(std::string_view)> keep = [&](std::string_view item) {
    const json::value pod = parse_json(item);
    if (!has_patroni_status(pod)) return;
    inventories[JsonView(pod).namespace_name()].pods.push_back(
        json::object{{"metadata", pod.at("metadata")}});
  };
  const kube::Collection pods{kube::path("v1", session_.name_space(), "pods"), session_.selector()};
  co_await kube::list(session_.client(), pods, keep);

  std::vector<Identity> clusters;
  for (auto& entry : inventories) {
    const std::string& name_space = entry.first;
    Inventory& inventory = entry.second;
    const kube::Collection sets{kube::path("apps/v1", name_space, "statefulsets")};
    inventory.stateful_sets = co_await session_.list(sets);
    const std::string endpoints = kube::path("v1", name_space, "endpoints");
    inventory.endpoints = co_await list_metadata(endpoints);
    const std::string config_maps = kube::path("v1", name_space, "configmaps");
    inventory.config_maps = co_await list_metadata(config_maps);
    std::ranges::move(find_clusters(inventory), std::back_inserter(clusters));
  }
  co_return clusters;
}

Task<json::value> Observer::read_stored(const Identity& identity, const std::string& name) {
  return get_if_exists(session_, kube::path("v1", identity.name_space, identity.store, name));
}

Task<bool> Observer::is_operator_paused(const Cluster& cluster) {
  for (const Member& member : cluster.members) {
    const JsonView owner = member.postgres_cluster();
    if (!owner.exists() || !member.is_outdated()) continue;
    const std::string path = kube::path(owner["apiVersion"].text(), cluster.identity.name_space,
                                        "postgresclusters", owner["name"].text());
    const json::value resource = co_await get_if_exists(session_, path);
    // The condition, and not spec.paused: a reconciliation that began earlier may still delete a pod.
    co_return JsonView(resource)["status"]["conditions"].find("type", "Progressing")["reason"].text() ==
        "Paused";
  }
  co_return false;
}

Task<> Observer::read_report(Member& member) {
  const JsonView agent = our_container(member.pod, kSidecar);
  if (!agent.exists()) co_return;
  const bool in_config_map = agent["env"].find("name", "HUSH_STORE")["value"].text() == "configmap";
  const status::StoreResource store = status::kStores.at(in_config_map ? 1 : 0);
  const std::string path = kube::path(store.group_version, JsonView(member.pod).namespace_name(),
                                      store.resource, report_name(member.name));
  const json::value object = co_await get_if_exists(session_, path);
  member.report = own_report(member, object);
}

Task<> Observer::ask_patroni(Member& member) {
  const std::string path = proxy_path(member);
  if (path.empty() || !use_proxy_) co_return;
  try {
    json::value answer = co_await session_.get(path);
    if (JsonView(answer)["state"].exists()) member.answer = std::move(answer);
  } catch (const Failure& failure) {
    if (failure.kind == Failure::Kind::advice) throw;
  }
}

Task<Cluster> Observer::glance(Identity identity) {
  Cluster cluster;
  const kube::Collection selected{kube::path("v1", identity.name_space, "pods"), identity.selector()};
  const json::array pods = co_await session_.list(selected);
  std::set<std::string> names(identity.stateful_sets.begin(), identity.stateful_sets.end());
  for (const JsonView pod : pods) {
    if (has_patroni_status(pod)) names.insert(stateful_set_of(pod));
  }
  names.erase("");
  json::array sets;
  for (const std::string& name : names) {
    const std::string path = kube::path("apps/v1", identity.name_space, "statefulsets", name);
    json::value set = co_await get_if_exists(session_, path);
    if (!set.is_null()) sets.push_back(std::move(set));
  }
  cluster.members = find_members(pods, sets);
  identity.stateful_sets.assign(names.begin(), names.end());
  cluster.identity = identity;
  cluster.operator_paused = co_await is_operator_paused(cluster);

  const std::string config_name = identity.name + "-config";
  const std::string sync_name = identity.name + "-sync";
  const std::string failover_name = identity.name + "-failover";
  const std::string lock_name = identity.lock_name();
  const json::value config = co_await read_stored(identity, config_name);
  cluster.config = parse_json(JsonView(config).annotation("config").text());
  cluster.sync = co_await read_stored(identity, sync_name);
  // Before the lock: a request that has gone by then has either been refused or changed the leader.
  cluster.failover = co_await read_stored(identity, failover_name);
  cluster.lock = co_await read_stored(identity, lock_name);
  co_return cluster;
}

Task<Cluster> Observer::look(Identity identity) {
  Cluster cluster = co_await glance(identity);
  for (Member& member : cluster.members) co_await read_report(member);

  // The leader first, so that the time between two answers is not taken for lag. If it cannot be asked,
  // the way is barred for all, and annotations and reports have to do.
  const auto leader =
      std::ranges::find_if(cluster.members, [&](const Member& m) { return &m == cluster.leader(); });
  if (leader == cluster.members.end()) co_return cluster;
  const Instant asked = Clock::now();
  co_await ask_patroni(*leader);
  if (leader->answer.is_null()) {
    // A firewall that drops packets would make every look this slow.
    if (Clock::now() - asked > 10s) use_proxy_ = false;
    co_return cluster;
  }
  for (Member& member : cluster.members) {
    if (member.answer.is_null()) co_await ask_patroni(member);
  }
  co_return cluster;
}

Task<Admission> Observer::dry_run(const Member& member) {
  const std::string path =
      kube::path("v1", JsonView(member.stateful_set).namespace_name(), "pods") + "?dryRun=All";
  const json::value successor = successor_of(member);
  Admission admission;
  try {
    admission.pod = co_await session_.post(path, successor);
  } catch (const Failure& failure) {
    if (!failure.refused() || failure.refused(401) || failure.refused(429)) throw;
    admission.refusal = failure.what();
  }
  co_return admission;
}

Task<Admissions> Observer::admit(const Cluster& cluster, const Goal& goal) {
  const std::string path = kube::path("v1", "", "namespaces", cluster.identity.name_space);
  const json::value name_space = co_await session_.get(path);
  std::map<std::string, Admission> by_set;
  Admissions admissions;
  for (const Member& member : cluster.members) {
    const JsonView set = member.stateful_set;
    const json::value model = set.exists() ? set["spec"]["template"].copy() : member.pod;
    const bool opted_in = inject::opted_in(model, JsonView(name_space).label(kInjectKey).text());
    if (set.exists() && needs_dry_run(member, opted_in, goal) && !by_set.contains(set.name())) {
      Admission admission = co_await dry_run(member);
      by_set.emplace(set.name(), std::move(admission));
    }
    if (by_set.contains(set.name())) admissions[member.name] = by_set.at(set.name());
    admissions[member.name].opted_in = opted_in;
  }
  co_return admissions;
}

}  // namespace hush::rollout
