#include "tools/doctor/gather.hpp"

#include <algorithm>
#include <set>

#include "base/names.hpp"
#include "injector/inject/inject.hpp"
#include "tools/churn/watch.hpp"
#include "tools/doctor/api_address.hpp"
#include "tools/doctor/attempt.hpp"
#include "tools/doctor/member_checks.hpp"
#include "tools/doctor/pods.hpp"
#include "tools/doctor/survey.hpp"
#include "tools/doctor/webhook.hpp"
#include "tools/status/fleet.hpp"

namespace hush::doctor {
namespace {

namespace json = boost::json;
using cluster::Session;

std::vector<Right> rights_needed(const PatroniPod& pod) {
  const bool lease = agent_variable(pod, "HUSH_STORE") != "configmap";
  const std::string group = lease ? "coordination.k8s.io" : "";
  const std::string store = lease ? "leases" : "configmaps";
  const std::string own = pod.view().name();
  return {{"get", "", "pods", own},
          {"list", "", "pods", ""},
          {"watch", "", "pods", ""},
          {"patch", "", "pods", own},
          {"create", group, store, report_name(own)},
          {"patch", group, store, report_name(own)}};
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

Task<MissingRights> find_missing_rights(Session& session, const std::vector<PatroniPod>& pods) {
  MissingRights missing;
  std::set<std::string> asked;
  for (const PatroniPod& pod : pods) {
    if (!pod.has_agent) continue;
    const std::string name_space = pod.view().namespace_name();
    const std::string account = pod.view()["spec"]["serviceAccountName"].str();
    const std::string key = std::string(name_space).append("/").append(account);
    const std::string path = kube::path("authorization.k8s.io/v1", name_space, "localsubjectaccessreviews");
    for (const Right& right : rights_needed(pod)) {
      const std::string what = right.verb + " " + right.resource;
      if (!asked.insert(key + what).second) continue;
      const json::value review = access_review(name_space, account, right);
      const json::value reply = co_await session.post(path, review);
      if (!JsonView(reply)["status"]["allowed"].is_true()) missing[{name_space, account}].push_back(right);
    }
  }
  co_return missing;
}

Task<> find_opt_ins(Session& session, Facts& facts) {
  std::map<std::string, std::string> labels;
  for (PatroniPod& pod : facts.pods) {
    const std::string name_space = pod.view().namespace_name();
    if (!labels.contains(name_space)) {
      const std::string path = kube::path("v1", "", "namespaces", name_space);
      const auto object = co_await attempt(session, session.get(path));
      if (!object) facts.namespaces_unread = object.error();
      labels[name_space] = object ? JsonView(*object).label(kInjectKey).str() : "";
    }
    pod.opted_in = inject::opted_in(pod.object, labels[name_space]);
    pod.opted_out = inject::opted_out(pod.object) || labels[name_space] == "false";
  }
}

Task<std::vector<status::Member>> read_reports(Session& session) {
  status::Fleet fleet(session);
  co_await fleet.load_reports();
  co_return fleet.reports();
}

Task<> find_networks(Session& session, Facts& facts) {
  for (const PatroniPod& pod : facts.pods) {
    const std::string& name_space = pod.summary.name_space;
    if (!facts.networks.contains(name_space)) {
      auto network = co_await read_network(session, name_space);
      facts.networks.emplace(name_space, std::move(network));
    }
  }
}

void attach_reports(Facts& facts) {
  const Reports reports = believable_reports(facts);
  for (Database& database : facts.databases.all) {
    for (Instance& member : database.members) {
      const auto report = reports.find(member.qualified_name());
      if (report != reports.end()) member.report = report->second;
    }
  }
}

Task<churn::Report> watch_pods(Session& session, Duration length) {
  const churn::Options options{.length = length};
  churn::Outcome outcome = co_await churn::watch(session, options);
  if (!outcome.problem.empty()) throw advice(outcome.problem);
  co_return std::move(outcome.report);
}

// A pod in whose place the webhook should inject a new one. May be null.
const PatroniPod* pod_to_try(const Facts& facts) {
  auto found = std::ranges::find_if(facts.pods, &PatroniPod::opted_in);
  if (found == facts.pods.end()) found = std::ranges::find(facts.pods, false, &PatroniPod::opted_out);
  return found == facts.pods.end() ? nullptr : &*found;
}

}  // namespace

Task<std::string> server_version(Session& session) {
  const std::string path = "/version";
  const json::value version = co_await session.get(path);
  co_return JsonView(version)["gitVersion"].str();
}

Task<Facts> gather(Session& session, const inject::Config& config, Duration watch_length) {
  Facts facts;
  facts.where = session.where();
  facts.version = co_await server_version(session);
  std::vector<PatroniPod> pods = co_await list_patroni_pods(session, config);
  facts.databases = co_await survey(session, config, pods);
  for (PatroniPod& pod : pods) {
    auto& kept = pod.is_leaving() ? facts.leaving : facts.pods;
    kept.push_back(std::move(pod));
  }
  co_await find_opt_ins(session, facts);
  facts.webhook = co_await attempt(session, examine_webhook(session, pod_to_try(facts)));
  if (facts.webhook && facts.webhook->has_value())
    facts.image = status::container_of((*facts.webhook)->injected, kSidecar)["image"].str();
  facts.api_service = co_await read_api_service(session);
  facts.now = std::chrono::system_clock::now();
  if (std::ranges::none_of(facts.pods, &PatroniPod::has_agent)) co_return facts;

  facts.missing_rights = co_await attempt(session, find_missing_rights(session, facts.pods));
  facts.members = co_await attempt(session, read_reports(session));
  facts.now = std::chrono::system_clock::now();
  co_await find_networks(session, facts);
  attach_reports(facts);
  facts.churn = co_await attempt(session, watch_pods(session, watch_length));
  co_await survey_again(session, facts.databases);
  co_return facts;
}

}  // namespace hush::doctor
