#include "tools/rollout/observer.hpp"

#include <algorithm>

#include "base/names.hpp"
#include "tools/cluster/requests.hpp"
#include "tools/rollout/storage.hpp"
#include "tools/snapshot/next_pod.hpp"
#include "tools/snapshot/objects.hpp"
#include "tools/snapshot/patroni.hpp"

namespace hush::rollout {
namespace {

namespace json = boost::json;

// Between two reads, for the leader lock to count as watched.
constexpr Duration kLongestGap = 15s;
// How long the databases' answers are reused: while all is calm, and otherwise.
constexpr Duration kCalmAge = 15s;
constexpr Duration kBusyAge = 2s;
// A firewall that drops packets would otherwise make every read slow.
constexpr Duration kRest = 1min;
// From a container's exit to the kubelet's report of it.
constexpr Duration kKubeletDelay = 2s;

}  // namespace

Task<json::value> get_if_allowed(cluster::Session& session, std::string path) {
  try {
    co_return co_await cluster::get_if_exists(session, std::move(path));
  } catch (const Failure& failure) {
    if (!failure.refused(403)) throw;
  }
  co_return json::value();
}

Task<Manifests> manifests_of(const snapshot::Reader& reader, const Cluster& cluster, const Member& member) {
  Manifests manifests{reader.manifest(member.pod ? member.pod->uid : ""),
                      reader.manifest(member.set ? member.set->uid : "")};
  manifests.next = co_await snapshot::next_pod(reader, cluster.identity.name_space, member);
  co_return manifests;
}

Task<json::value> Observer::read_once(std::string path) {
  if (!constants_.contains(path)) {
    json::value object = co_await get_if_allowed(reader_.session(), path);
    constants_[path] = std::move(object);
  }
  co_return constants_.at(path);
}

Task<> Observer::read_operator(Cluster& cluster) {
  for (const Member& member : cluster.members) {
    if (!member.set || !member.set->outdated) continue;
    const json::value set = reader_.manifest(member.set->uid);
    const JsonView owner = JsonView(set)["metadata"]["ownerReferences"].find("kind", "PostgresCluster");
    if (!owner.exists()) continue;
    const std::string path = kube::path(owner["apiVersion"].text(), cluster.identity.name_space,
                                        "postgresclusters", owner["name"].text());
    const json::value stored = co_await cluster::get_if_exists(reader_.session(), path);
    const JsonView resource = stored;
    // Its condition, and not its spec: a reconciliation that began earlier may still delete a pod.
    if (resource["status"]["conditions"].find("type", "Progressing")["reason"].text() == "Paused") break;
    const bool percona = owner["apiVersion"].text().find(".percona.com/") != std::string_view::npos ||
                         value_of(member.pod->labels, kManagedByLabel) == "percona-postgresql-operator" ||
                         resource["metadata"]["ownerReferences"].find("kind", "PerconaPGCluster").exists();
    cluster.active_operator = percona ? Operator::percona : Operator::pgo;
    break;
  }
}

Task<std::optional<bool>> Observer::restarts_sidecars(std::string node) {
  // https://github.com/kubernetes/kubernetes/pull/126525
  constexpr snapshot::Version kFirst{1, 32, 0};
  const json::value object = co_await read_once(kube::path("v1", "", "nodes", node));
  const auto kubelet =
      snapshot::parse_version(JsonView(object)["status"]["nodeInfo"]["kubeletVersion"].text());
  if (kubelet) co_return *kubelet >= kFirst;
  // No kubelet is newer than the API server.
  const json::value server = co_await read_once("/version");
  const auto newest = snapshot::parse_version(JsonView(server)["gitVersion"].text());
  co_return newest && *newest < kFirst ? std::optional(false) : std::nullopt;
}

// A container that cannot be entered may have exited since the kubelet last reported. That is checked once
// for each container, and the pod is brought up to date.
Task<database::Server> Observer::inspect(Pod& pod, Memory& memory) {
  cluster::Session& session = reader_.session();
  while (pod.patroni.running_since) {
    const Instant start = Clock::now();
    database::Server server = co_await database::inspect(session, pod.name_space, pod.name, pod.patroni.name);
    if (!server.answer && Clock::now() >= start + database::kDeadline)
      memory.resting_until[pod.name] = Clock::now() + kRest;
    if (server.state != database::Server::State::unknown || !memory.doubted.insert(pod.patroni.id).second)
      co_return server;
    co_await net::sleep(kKubeletDelay);
    const json::value present =
        co_await cluster::get_if_exists(session, kube::path("v1", pod.name_space, "pods", pod.name));
    Container patroni = snapshot::parse_container(present, pod.patroni.name);
    const bool runs_on = patroni.running_since && patroni.id == pod.patroni.id;
    if (runs_on || JsonView(present)["metadata"]["uid"].text() != pod.uid) co_return server;
    pod.patroni = std::move(patroni);
  }
  co_return database::Server{.why_no_answer = "Patroni's container is not running"};
}

Task<> Observer::ask_member(Member& member, Memory& memory) {
  if (!member.pod || Clock::now() < memory.resting_until[member.name]) co_return;
  database::Server server = co_await inspect(*member.pod, memory);
  // A server that is stopping no longer tells its clients' names, nor a container that has exited its paths.
  const database::Server& earlier = memory.servers[member.name];
  for (database::Client& client : server.clients) {
    const auto known = std::ranges::find(earlier.clients, client.pid, &database::Client::pid);
    if (!server.answer && known != earlier.clients.end()) client = *known;
  }
  if (server.data_directories.empty()) {
    server.data_directories = earlier.data_directories;
    server.other_directories = earlier.other_directories;
  }
  memory.servers[member.name] = std::move(server);
}

Task<> Observer::ask_database(Cluster& cluster, bool fresh) {
  Memory& memory = memories_[cluster.identity.qualified_name()];
  std::string containers;
  bool calm = !cluster.switchover.is_requested();
  for (const Member& member : cluster.members) {
    if (member.pod) containers += member.pod->uid + member.pod->patroni.id + member.status().role;
    calm = calm && (!member.pod || (!member.pod->terminating && memory.servers[member.name].answer));
  }
  if (fresh || containers != memory.containers ||
      Clock::now() > memory.asked + (calm ? kCalmAge : kBusyAge)) {
    // The leader last, so that a standby's copy of a slot never seems to be ahead of the original.
    std::vector<Member*> standbys;
    Member* leader = nullptr;
    for (Member& member : cluster.members) {
      if (&member == cluster.leader()) leader = &member;
      if (&member != leader) standbys.push_back(&member);
    }
    const std::function<Task<>(std::size_t)> ask = [&](std::size_t i) {
      return ask_member(*standbys[i], memory);
    };
    co_await cluster::in_parallel(standbys.size(), standbys.size(), ask);
    if (leader != nullptr) co_await ask_member(*leader, memory);
    memory.containers = containers;
    memory.asked = Clock::now();
  }

  for (Member& member : cluster.members) {
    if (!member.pod) continue;
    Details& details = cluster.details[member.name];
    database::Server& server = details.server = memory.servers[member.name];
    if (server.answer) member.delayed = server.answer->delays_replay;
    if (!server.answer && server.clients.empty()) {
      for (const snapshot::WalSender& each : member.status().senders) {
        server.clients.push_back({.address = each.address,
                                  .name = each.client,
                                  .state = each.state,
                                  .sync_state = each.sync_state});
      }
    }
    details.storage = storage_of(member, server, co_await manifests_of(reader_, cluster, member));
  }
}

void Observer::time_lock(Cluster& cluster) {
  if (!cluster.lock) return;
  Memory& memory = memories_[cluster.identity.qualified_name()];
  const std::pair present(cluster.lock->holder, cluster.lock->renewed);
  const auto ttl = cluster.lock->ttl;
  // While we could not reach the API server, the leader may not have either.
  const bool gap =
      Clock::now() > memory.last_seen + kLongestGap && memory.last_seen <= memory.lock_since + ttl;
  if (present != memory.lock || gap) memory.lock_since = Clock::now();
  if (present != memory.lock) memory.lock_has_changed = memory.lock.has_value();
  memory.lock = present;
  memory.last_seen = Clock::now();
  cluster.abandoned = memory.last_seen > memory.lock_since + ttl;
}

bool Observer::may_be_abandoned(const Cluster& cluster) const {
  if (!cluster.lock || cluster.abandoned || memories_.at(cluster.identity.qualified_name()).lock_has_changed)
    return false;
  return cluster.lock->renewed < cluster.read_at - cluster.lock->ttl || cluster.leader() == nullptr ||
         cluster.about(*cluster.leader()).server.state == database::Server::State::absent;
}

Task<Cluster> Observer::read(Identity identity, Depth depth) {
  Cluster cluster{co_await reader_.read(std::move(identity))};
  co_await read_operator(cluster);
  if (depth == Depth::objects) co_return cluster;
  time_lock(cluster);
  for (const Member& member : cluster.members) {
    if (!member.has_agent() || member.pod->node.empty()) continue;
    const std::optional<bool> restarts = co_await restarts_sidecars(member.pod->node);
    cluster.details[member.name].restarts_sidecars = restarts;
  }
  if (depth >= Depth::patroni)
    co_await reader_.ask_patroni(std::span(static_cast<snapshot::Cluster*>(&cluster), 1));
  if (depth >= Depth::database) co_await ask_database(cluster, depth == Depth::fresh_database);
  co_return cluster;
}

}  // namespace hush::rollout
