#include "tools/doctor/gather.hpp"

#include <algorithm>

#include "base/names.hpp"
#include "tools/churn/watch.hpp"
#include "tools/cluster/requests.hpp"
#include "tools/doctor/api_address.hpp"
#include "tools/doctor/webhook.hpp"
#include "tools/snapshot/objects.hpp"

namespace hush::doctor {
namespace {

namespace json = boost::json;
using cluster::attempt;
using cluster::Session;
using snapshot::Reader;

constexpr std::size_t kDryRunsAtOnce = 4;

std::vector<Right> rights_needed(const Pod& pod) {
  const std::string group = pod.reports_to_config_map ? "" : "coordination.k8s.io";
  const std::string store = pod.reports_to_config_map ? "configmaps" : "leases";
  return {{"get", "", "pods", pod.name},
          {"list", "", "pods", ""},
          {"watch", "", "pods", ""},
          {"patch", "", "pods", pod.name},
          {"create", group, store, report_name(pod.name)},
          {"patch", group, store, report_name(pod.name)}};
}

json::value access_review(const std::string& name_space, const std::string& account, const Right& right) {
  const json::object attributes{{"namespace", name_space},
                                {"verb", right.verb},
                                {"group", right.group},
                                {"resource", right.resource},
                                {"name", right.name}};
  const json::array groups{"system:authenticated", "system:serviceaccounts",
                           "system:serviceaccounts:" + name_space};
  return {{"apiVersion", "authorization.k8s.io/v1"},
          {"kind", "LocalSubjectAccessReview"},
          {"spec",
           {{"user", "system:serviceaccount:" + name_space + ":" + account},
            {"groups", groups},
            {"resourceAttributes", attributes}}}};
}

Task<MissingRights> find_missing_rights(Session& session, const Facts& facts,
                                        const std::vector<PatroniPod>& pods) {
  MissingRights missing;
  std::set<std::string> asked;
  for (const PatroniPod& each : pods) {
    const std::string& name_space = each.pod.name_space;
    const std::string& account = each.pod.service_account;
    const std::string key = std::string(name_space).append("/").append(account);
    const std::string path = kube::path("authorization.k8s.io/v1", name_space, "localsubjectaccessreviews");
    for (const Right& right : rights_needed(each.pod)) {
      // An opt-out withdraws the right to write Leases, as it should.
      if (right.resource == "leases" && facts.is_due_for_removal(each)) continue;
      const std::string what = right.verb + " " + right.resource;
      if (!asked.insert(key + what).second) continue;
      const json::value review = access_review(name_space, account, right);
      const json::value reply = co_await session.post(path, review);
      if (!JsonView(reply)["status"]["allowed"].is_true()) missing[{name_space, account}].push_back(right);
    }
  }
  co_return missing;
}

Task<churn::Report> watch_pods(Session& session, Duration length) {
  const churn::Options options{.length = length};
  churn::Outcome outcome = co_await churn::watch(session, options);
  if (!outcome.problem.empty()) throw advice(outcome.problem);
  co_return std::move(outcome.report);
}

// The members of one StatefulSet have one successor, as far as the webhook is concerned.
Task<> try_successors(const Reader& reader, const std::vector<const PatroniPod*>& pods, Facts& facts) {
  const auto pod = co_await attempt(reader.session(),
                                    next_pod(reader, pods.front()->pod.name_space, pods.front()->member));
  if (!pod) co_return;
  const auto next = co_await attempt(reader.session(), snapshot::dry_run_past_quota(reader.session(), *pod));
  for (const PatroniPod* each : pods) {
    if (next) facts.next_pods[each->pod.uid] = *next;
  }
}

Task<> find_next_pods(const Reader& reader, const std::vector<PatroniPod>& pods, Facts& facts) {
  std::map<std::string, std::vector<const PatroniPod*>> by_template;
  for (const PatroniPod& each : pods) {
    const auto& set = each.member.set;
    if (each.opted_in) by_template[set ? set->uid + set->next_revision : each.pod.uid].push_back(&each);
  }
  const std::function<Task<>(std::size_t)> try_one = [&](std::size_t i) {
    return try_successors(reader, std::next(by_template.begin(), static_cast<std::ptrdiff_t>(i))->second,
                          facts);
  };
  co_await cluster::in_parallel(by_template.size(), kDryRunsAtOnce, try_one);
}

Task<> take_snapshot(Reader& reader, const std::string& only, Facts& facts) {
  Session& session = reader.session();
  facts.snapshot = co_await reader.read();
  facts.now = std::chrono::system_clock::now();
  if (facts.snapshot.unread.contains("pods")) throw advice(facts.snapshot.unread["pods"]);
  facts.snapshot.keep_only(only);
  if (facts.snapshot.clusters.empty() && !only.empty()) throw snapshot::no_such_cluster(only, session);
  co_await reader.read_services(facts.snapshot.clusters);
  co_await reader.ask_patroni(facts.snapshot.clusters);
  co_await reader.ask_about_delays(facts.snapshot.clusters, facts.earlier);
  for (const Cluster& cluster : facts.snapshot.clusters) {
    for (const Member& member : cluster.members) {
      if (member.pod) facts.manifests[member.pod->uid] = reader.manifest(member.pod->uid);
      if (member.set) facts.manifests[member.set->uid] = reader.manifest(member.set->uid);
    }
    const std::string& in = cluster.identity.name_space;
    if (facts.namespaces.contains(in)) continue;
    auto holder = co_await attempt(session, session.get(kube::path("v1", "", "namespaces", in)));
    facts.namespaces.emplace(in, std::move(holder));
  }
}

}  // namespace

Task<Result<Network>> read_network(Session& session, const Facts& facts, std::string name_space) {
  const kube::Collection collection{kube::path("networking.k8s.io/v1", name_space, "networkpolicies")};
  auto policies = co_await attempt(session, session.list(collection));
  if (!policies) co_return policies.error();
  Network network;
  network.policies = std::move(*policies);
  // Every namespace has this label, which most selectors go by.
  network.namespace_labels = json::object{{"kubernetes.io/metadata.name", name_space}};
  if (const auto& holder = facts.namespaces.at(name_space))
    network.namespace_labels = JsonView(*holder)["metadata"]["labels"].copy();
  co_return network;
}

Task<Facts> read_clusters(Reader& reader, const inject::Config& config, std::string only) {
  Session& session = reader.session();
  const std::string path = "/version";
  const json::value version = co_await session.get(path);
  Facts facts{.config = &config, .where = session.where(), .version = JsonView(version)["gitVersion"].str()};
  co_await take_snapshot(reader, only, facts);
  facts.api_service = co_await read_api_service(session);
  co_return facts;
}

Task<Facts> gather(Reader& reader, const inject::Config& config, std::string only, Duration watch_length) {
  Session& session = reader.session();
  Facts facts = co_await read_clusters(reader, config, only);
  if (!facts.pods_with_agent().empty()) {
    facts.churn = co_await attempt(session, watch_pods(session, watch_length));
    facts.earlier = std::move(facts.snapshot.clusters);
    co_await take_snapshot(reader, only, facts);
  }

  facts.webhook = co_await attempt(session, examine_webhook(reader, facts));
  if (facts.webhook) facts.image = snapshot::container_of(facts.webhook->injected, kSidecar)["image"].str();
  const std::vector<PatroniPod> pods = facts.pods_with_agent();
  if (pods.empty()) co_return facts;
  if (facts.webhook && facts.webhook->called == true) co_await find_next_pods(reader, pods, facts);
  facts.slice_policy = co_await attempt(session, find_slice_policy(session));
  facts.missing_rights = co_await attempt(session, find_missing_rights(session, facts, pods));
  for (const PatroniPod& each : pods) {
    if (facts.networks.contains(each.pod.name_space)) continue;
    auto network = co_await read_network(session, facts, each.pod.name_space);
    facts.networks.emplace(each.pod.name_space, std::move(network));
  }
  co_return facts;
}

}  // namespace hush::doctor
