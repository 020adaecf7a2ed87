#include "tools/doctor/survey.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "tools/doctor/attempt.hpp"
#include "tools/doctor/pods.hpp"
#include "tools/status/health.hpp"
#include "tools/status/patroni.hpp"

namespace hush::doctor {
namespace {

namespace json = boost::json;
using cluster::Session;

// A namespace's ConfigMaps can be large, and Patroni keeps everything in annotations.
constexpr std::string_view kMetadataOnly =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

// By namespace and name.
using ByName = std::map<std::pair<std::string, std::string>, Database>;

std::pair<std::string, std::string> key_of(const status::PodSummary& pod) {
  return {pod.name_space, pod.database.empty() ? pod.name : pod.database};
}

// Empty if that is refused, with the cause in `unread`.
Task<json::array> list_or_note(Session& session, std::string path, bool metadata_only,
                               std::optional<Error>& unread) {
  net::Request request{.target = std::move(path)};
  if (metadata_only) request.headers.emplace_back("Accept", kMetadataOnly);
  const auto body = co_await attempt(session, session.client().call(std::move(request)));
  if (!body) unread = body.error();
  const json::value list = parse_json(body.value_or(""));
  const auto items = JsonView(list)["items"].items();
  co_return json::array(items.begin(), items.end());
}

JsonView named(const json::array& objects, const std::string& name) {
  const auto found = std::ranges::find_if(objects, [&](JsonView object) { return object.name() == name; });
  return found == objects.end() ? JsonView() : JsonView(*found);
}

// A cluster that has moved from one store to the other leaves its old lock behind, so the newer one counts.
void take_lock(Database& database, const json::array& objects, bool are_endpoints) {
  const std::string suffix = are_endpoints ? "" : "-leader";
  for (const JsonView object : objects) {
    std::string name = object.name();
    if (!name.ends_with(suffix)) continue;
    name.resize(name.size() - suffix.size());
    const auto holds_it = [&](const Instance& each) {
      return each.summary.name == object.annotation("leader").text();
    };
    if (name != database.name && std::ranges::none_of(database.members, holds_it)) continue;
    const JsonView config = named(objects, name + "-config");
    const auto renewed = [](JsonView lock) { return lock.annotation("renewTime").time(); };
    if (!config.exists() || (!database.lock.is_null() && renewed(object) <= renewed(database.lock))) continue;
    database.lock = object.copy();
    database.lock_is_endpoints = are_endpoints;
    database.config = parse_json(config.annotation("config").text());
    database.sync = named(objects, name + "-sync").copy();
  }
}

Task<> read_namespace(Session& session, std::string name_space, Databases& databases) {
  const auto path = [&](std::string_view version, std::string_view resource) {
    return kube::path(version, name_space, resource);
  };
  std::optional<Error> store_unread;
  const json::array endpoints = co_await list_or_note(session, path("v1", "endpoints"), false, store_unread);
  const json::array config_maps =
      co_await list_or_note(session, path("v1", "configmaps"), true, store_unread);
  const json::array services =
      co_await list_or_note(session, path("v1", "services"), false, databases.services_unread);
  const json::array slices = co_await list_or_note(session, path("discovery.k8s.io/v1", "endpointslices"),
                                                   false, databases.services_unread);
  for (Database& database : databases.all) {
    if (database.name_space != name_space) continue;
    take_lock(database, endpoints, true);
    take_lock(database, config_maps, false);
    if (database.lock.is_null() && store_unread) databases.locks_unread = store_unread;
    database.services = services;
    database.slices = slices;
  }
}

void add_sets(ByName& found, const json::array& sets, bool only_with_pods) {
  for (const JsonView object : sets) {
    const auto set = status::summarise_set(object);
    if (!set) continue;
    const std::pair key{set->name_space, set->database};
    const bool has_no_pod = set->runs_patroni && set->existing == 0 && !only_with_pods;
    if (found.contains(key) || has_no_pod) found[key].sets.push_back(*set);
  }
}

Task<status::Answers> ask_all(Session& session, const Databases& databases, bool again) {
  std::vector<status::PodSummary> pods;
  for (const Database& database : databases.all) {
    for (const Instance& member : database.members) {
      if (!again || !member.answer.is_null()) pods.push_back(member.summary);
    }
  }
  return status::ask_patronis(session, std::move(pods));
}

void take_answers(Database& database, status::Answers& answers) {
  std::vector<JsonView> given;
  for (Instance& member : database.members) {
    member.answer = std::move(answers[member.qualified_name()]);
    if (member.answer.is_null()) continue;
    status::take_status(member.summary, member.answer);
    given.emplace_back(member.answer);
  }
  for (Instance& member : database.members) status::find_sender(member.summary, given);
}

Task<bool> slice_follows_lock(Session& session, const Database& database) {
  const std::string service = JsonView(database.lock).name();
  const kube::Collection slices{kube::path("discovery.k8s.io/v1", database.name_space, "endpointslices"),
                                "kubernetes.io/service-name=" + service};
  const auto later = co_await attempt(session, session.list(slices));
  co_return later&& std::ranges::any_of(*later, [&](JsonView slice) {
    const JsonView before = named(database.slices, slice.name()).annotation("renewTime");
    const JsonView after = slice.annotation("renewTime");
    return status::is_mirrored_slice(slice) && before.exists() && after.exists() &&
           before.text() != after.text();
  });
}

}  // namespace

const Instance* Database::leader() const {
  const auto found = std::ranges::find_if(members, [this](const Instance& member) {
    return lock.is_null() ? status::is_live_leader(member.summary)
                          : member.summary.name == JsonView(lock).annotation("leader").text();
  });
  return found == members.end() ? nullptr : &*found;
}

Task<Databases> survey(Session& session, const inject::Config& config, std::vector<PatroniPod> pods) {
  ByName found;
  for (const PatroniPod& pod : pods) found[key_of(pod.summary)];
  // A selection may hold only a part of a database.
  if (session.selects()) pods = co_await list_patroni_pods(session, config, Selection::ignored);
  for (PatroniPod& pod : pods) {
    const auto database = found.find(key_of(pod.summary));
    if (database != found.end()) database->second.members.push_back({std::move(pod.object), pod.summary});
  }

  Databases databases{.read_at = std::chrono::system_clock::now()};
  const json::array sets = co_await list_or_note(
      session, kube::path("apps/v1", session.name_space(), "statefulsets"), false, databases.sets_unread);
  add_sets(found, sets, session.selects());

  std::set<std::string> namespaces;
  for (auto& [key, database] : found) {
    std::tie(database.name_space, database.name) = key;
    namespaces.insert(database.name_space);
    databases.all.push_back(std::move(database));
  }
  for (const std::string& name_space : namespaces) co_await read_namespace(session, name_space, databases);
  status::Answers answers = co_await ask_all(session, databases, false);
  for (Database& database : databases.all) take_answers(database, answers);
  co_return databases;
}

Task<> survey_again(Session& session, Databases& databases) {
  status::Answers answers = co_await ask_all(session, databases, true);
  for (Database& database : databases.all) {
    for (Instance& member : database.members)
      member.later_answer = std::move(answers[member.qualified_name()]);
    if (database.lock.is_null()) continue;
    const kube::Collection lock{
        kube::path("v1", database.name_space, database.lock_is_endpoints ? "endpoints" : "configmaps"), "",
        "metadata.name=" + JsonView(database.lock).name()};
    const auto listed = co_await attempt(session, session.list(lock));
    if (listed && !listed->empty()) database.later_lock = listed->front();
    if (database.lock_is_endpoints)
      database.slice_follows_lock = co_await slice_follows_lock(session, database);
  }
}

}  // namespace hush::doctor
