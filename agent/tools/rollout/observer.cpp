#include "tools/rollout/observer.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/json_edit.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "tools/rollout/injection.hpp"

namespace hush::rollout {
namespace {

// A namespace's ConfigMaps can be large, and Patroni keeps everything in annotations.
constexpr std::string_view kMetadataOnly =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

constexpr Duration kPatroniTimeout = 5s;
// A firewall that drops packets would otherwise make every look slow.
constexpr Duration kProxyRest = 1min;
// Between two looks, for the leader lock to count as watched.
constexpr Duration kLongestGap = 15s;

// Patroni guards only the requests that change something, so GET /patroni needs no login.
std::string proxy_path(const Member& member) {
  std::string url = JsonView(member.status)["api_url"].str();
  if (url.empty()) url = member.local.variable("PATRONI_RESTAPI_LISTEN");
  if (url.empty()) url = ":8008";
  const std::size_t colon = url.rfind(':');
  const auto port = parse_integer<std::uint16_t>(url.substr(colon + 1, url.find('/', colon) - colon - 1));
  const JsonView pod = member.pod;
  if (!port || pod["status"]["phase"].text() != "Running") return "";
  return fmt::format("{}/{}:{}:{}/proxy/patroni", kube::path("v1", pod.namespace_name(), "pods"),
                     url.starts_with("https:") ? "https" : "http", net::percent_encode(member.name), *port);
}

// Null too if it may not be read.
Task<json::value> get_if_allowed(cluster::Session& session, std::string path) {
  try {
    co_return co_await get_if_exists(session, std::move(path));
  } catch (const Failure& failure) {
    if (!failure.refused(403)) throw;
  }
  co_return json::value();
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

Observer::Observer(cluster::Session& session)
    : session_(session), patroni_(session.impatient_client(kPatroniTimeout)) {}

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
    if (!is_member_pod(pod)) return;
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

Task<json::value> Observer::read_stored(const Identity& identity, std::string name) {
  if (identity.store.empty()) co_return json::value();
  co_return co_await get_if_exists(session_, kube::path("v1", identity.name_space, identity.store, name));
}

Task<json::value> Observer::read_once(std::string path) {
  if (!constants_.contains(path)) {
    json::value object = co_await get_if_allowed(session_, path);
    constants_[path] = std::move(object);
  }
  co_return constants_.at(path);
}

Task<> Observer::read_operator(Cluster& cluster) {
  for (const Member& member : cluster.members) {
    const JsonView owner = member.postgres_cluster();
    if (!owner.exists() || !member.is_outdated()) continue;
    const std::string path = kube::path(owner["apiVersion"].text(), cluster.identity.name_space,
                                        "postgresclusters", owner["name"].text());
    cluster.operator_resource = co_await get_if_exists(session_, path);
    co_return;
  }
}

Task<> Observer::read_surroundings(Member& member) {
  const JsonView stateful_set = member.stateful_set;
  if (member.next_revision() != stateful_set["status"]["updateRevision"].text()) {
    const json::value revision = co_await session_.get(
        kube::path("apps/v1", stateful_set.namespace_name(), "controllerrevisions", member.next_revision()));
    set(member.stateful_set.at("spec"), "template", JsonView(revision)["data"]["spec"]["template"].copy());
  }
  const JsonView pod = member.pod;
  if (!pod.exists()) co_return;
  if (!local_configs_.contains(member.uid())) {
    ConfigMaps config_maps;
    for (const std::string& name : config_maps_of(pod))
      config_maps[name] =
          co_await get_if_allowed(session_, kube::path("v1", pod.namespace_name(), "configmaps", name));
    local_configs_[member.uid()] = read_local_config(pod, config_maps);
  }
  member.local = local_configs_.at(member.uid());

  if (!has_agent(pod) || !pod["spec"]["nodeName"].exists()) co_return;
  const json::value node = co_await read_once(kube::path("v1", "", "nodes", pod["spec"]["nodeName"].text()));
  member.restarts_sidecars = restarts_sidecars(JsonView(node)["status"]["nodeInfo"]["kubeletVersion"].text());
  if (member.restarts_sidecars) co_return;
  // No kubelet is newer than the API server.
  const json::value server = co_await read_once("/version");
  if (restarts_sidecars(JsonView(server)["gitVersion"].text()) == false) member.restarts_sidecars = false;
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

// Returns false if it was too slow.
Task<bool> Observer::ask_patroni(Member& member) {
  const std::string path = proxy_path(member);
  if (path.empty()) co_return true;
  const Instant deadline = Clock::now() + kPatroniTimeout;
  try {
    json::value answer = parse_json(co_await patroni_.get(path));
    if (JsonView(answer)["state"].exists()) member.answer = std::move(answer);
  } catch (const Failure& failure) {
    if (failure.kind == Failure::Kind::advice) throw;
    // The API server's proxy tells this from a firewall or a failed handshake only in words.
    member.refuses_connections =
        failure.refused() && std::string_view(failure.what()).ends_with("connection refused");
  }
  co_return !member.answer.is_null() || Clock::now() < deadline;
}

// The leader first, so that the time between two answers is not taken for lag.
Task<> Observer::ask_members(Cluster& cluster) {
  Memory& memory = memories_[cluster.identity.qualified_name()];
  if (Clock::now() < memory.ask_again) co_return;
  std::vector<Member*> members;
  members.reserve(cluster.members.size());
  for (Member& member : cluster.members)
    members.insert(&member == cluster.leader() ? members.begin() : members.end(), &member);
  for (Member* member : members) {
    const bool in_time = co_await ask_patroni(*member);
    if (member != members.front()) continue;
    if (!in_time) memory.ask_again = Clock::now() + kProxyRest;
    // The way is barred for all, and annotations and reports have to do.
    if (!in_time || (member == cluster.leader() && member->answer.is_null() && !member->refuses_connections))
      co_return;
  }
}

void Observer::time_lock(Cluster& cluster) {
  Memory& memory = memories_[cluster.identity.qualified_name()];
  const JsonView lock = cluster.lock;
  const std::string present = lock.annotation("leader").str() + ' ' + lock.annotation("renewTime").str();
  // While we could not reach the API server, the leader may not have either.
  const bool gap =
      Clock::now() > memory.last_seen + kLongestGap && memory.last_seen <= memory.lock_since + cluster.ttl();
  if (present != memory.lock || gap) memory.lock_since = Clock::now();
  if (present != memory.lock) memory.lock_has_changed = !memory.lock.empty();
  memory.lock = present;
  memory.last_seen = Clock::now();
  cluster.abandoned = !cluster.identity.store.empty() && memory.last_seen > memory.lock_since + cluster.ttl();
}

bool Observer::may_be_abandoned(const Cluster& cluster) const {
  const Member* leader = cluster.leader();
  const bool expired = JsonView(cluster.lock).annotation("renewTime").time() <
                       std::chrono::system_clock::now() - cluster.ttl();
  return !cluster.identity.store.empty() && !cluster.abandoned &&
         (expired || leader == nullptr || leader->refuses_connections) &&
         !memories_.at(cluster.identity.qualified_name()).lock_has_changed;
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
  co_await read_operator(cluster);

  const json::value config = co_await read_stored(identity, identity.name + "-config");
  cluster.config = parse_json(JsonView(config).annotation("config").text());
  cluster.sync = co_await read_stored(identity, identity.name + "-sync");
  // Before the lock: a request that has gone by then has either been refused or changed the leader.
  cluster.failover = co_await read_stored(identity, identity.name + "-failover");
  cluster.lock = co_await read_stored(identity, identity.lock_name());
  co_return cluster;
}

Task<Cluster> Observer::look(Identity identity) {
  Cluster cluster = co_await glance(std::move(identity));
  time_lock(cluster);
  for (Member& member : cluster.members) {
    co_await read_surroundings(member);
    co_await read_report(member);
  }
  co_await ask_members(cluster);
  co_return cluster;
}

}  // namespace hush::rollout
