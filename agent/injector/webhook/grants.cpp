#include "injector/webhook/grants.hpp"

#include <boost/asio/this_coro.hpp>
#include <boost/json/serialize.hpp>

#include "base/json_edit.hpp"
#include "base/log.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "net/backoff.hpp"

namespace hush::webhook {
namespace {

constexpr std::string_view kGroup = "rbac.authorization.k8s.io";
constexpr std::string_view kRbac = "rbac.authorization.k8s.io/v1";
constexpr unsigned kNotFound = 404;

// Operators make a service account for each cluster, so the names are not known here.
json::value subjects_in(const std::string& name_space) {
  return one({{"apiGroup", kGroup}, {"kind", "Group"}, {"name", "system:serviceaccounts:" + name_space}});
}

std::string binding(const std::string& name_space, const std::string& role, std::string_view role_uid) {
  const json::value owner = {
      {"apiVersion", kRbac}, {"kind", "ClusterRole"}, {"name", role}, {"uid", role_uid}};
  const json::object labels = {{kManagedByLabel, kSidecar}};
  return json::serialize(
      json::value{{"apiVersion", kRbac},
                  {"kind", "RoleBinding"},
                  {"metadata", {{"name", role}, {"labels", labels}, {"ownerReferences", one(owner)}}},
                  {"roleRef", {{"apiGroup", kGroup}, {"kind", "ClusterRole"}, {"name", role}}},
                  {"subjects", subjects_in(name_space)}});
}

}  // namespace

Grants::Grants(kube::Client& api, Options options)
    : api_(api),
      options_(std::move(options)),
      namespaces_(api, {kube::path("v1", "", "namespaces")}, [this] { note_change(); }),
      bindings_(api, {kube::path(kRbac, "", "rolebindings"), "", "metadata.name=" + options_.role},
                [this] { note_change(); }) {}

void Grants::note_change() {
  changed_ = true;
  signal_.notify();
}

bool Grants::deserves(JsonView name_space) const {
  const std::string name = name_space.name();
  // The admission policy that confines the right keeps clear of the control plane's own Leases.
  if (name == "kube-system" || name == "kube-node-lease") return false;
  const std::string_view label = name_space.label(kInjectKey).text();
  const auto listed = split(options_.namespaces, ',');
  return label == "true" || label == "annotated" || std::ranges::find(listed, name) != listed.end();
}

Task<> Grants::keep() {
  const Executor executor = co_await boost::asio::this_coro::executor;
  net::spawn(executor, namespaces_.follow());
  net::spawn(executor, bindings_.follow());

  const std::function<bool()> is_due = [this] {
    return changed_ && namespaces_.has_listed() && bindings_.has_listed();
  };
  log::Trouble trouble;
  net::Backoff backoff(1s, 30s);
  for (;;) {
    co_await signal_.wait_until(is_due);
    changed_ = false;
    const std::string problem = co_await reconcile();
    if (problem.empty()) {
      trouble.clear("the RoleBindings are in order again");
      backoff.reset();
      continue;
    }
    trouble.report(problem);
    const Instant retry = Clock::now() + backoff.next();
    co_await net::sleep(1s);
    co_await signal_.wait_until(is_due, retry);
    changed_ = true;
  }
}

// Returns the last failure. One namespace that fails does not hold up the others.
Task<std::string> Grants::reconcile() {
  std::map<std::string, bool> changes;  // whether to grant or to revoke
  for (const auto& [name, name_space] : namespaces_.objects()) {
    if (JsonView(name_space)["status"]["phase"].text() == "Terminating") continue;
    const auto present = bindings_.in_namespace(name);
    if (!deserves(name_space)) {
      if (!present.empty()) changes[name] = false;
    } else if (present.empty() || JsonView(present.front())["subjects"].value() != subjects_in(name)) {
      changes[name] = true;
    }
  }
  std::string problem;
  for (const auto& change : changes) {
    try {
      co_await (change.second ? grant(change.first) : revoke(change.first));
    } catch (const std::runtime_error& error) {
      problem = "cannot update the RoleBinding in " + change.first + ": " + error.what();
    }
  }
  co_return problem;
}

Task<> Grants::grant(const std::string& name_space) {
  const std::string role_path = kube::path(kRbac, "", "clusterroles", options_.role);
  const std::string role_text = co_await api_.get(role_path);
  const json::value role = parse_json(role_text);
  // An apply names its object, unlike a POST, so RBAC can confine the webhook to this one name.
  const std::string target =
      kube::path(kRbac, name_space, "rolebindings", options_.role) + "?fieldManager=patroni-hush&force=true";
  const std::string body = binding(name_space, options_.role, JsonView(role)["metadata"]["uid"].text());
  co_await api_.send("PATCH", target, kube::kApplyPatch, body);
  log::info("the agents in {} may now publish their status", name_space);
}

Task<> Grants::revoke(const std::string& name_space) {
  const std::string target = kube::path(kRbac, name_space, "rolebindings", options_.role);
  try {
    co_await api_.send("DELETE", target, kube::kJson, "{}");
    log::info("the agents in {} may no longer publish their status", name_space);
  } catch (const Failure& error) {
    if (!error.refused(kNotFound)) throw;  // The other replica was first.
  }
}

}  // namespace hush::webhook
