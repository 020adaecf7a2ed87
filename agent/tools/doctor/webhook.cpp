#include "tools/doctor/webhook.hpp"

#include <fmt/core.h>

#include "base/json_edit.hpp"
#include "base/names.hpp"
#include "tools/cluster/requests.hpp"
#include "tools/snapshot/objects.hpp"

namespace hush::doctor {
namespace {

using cluster::attempt;
using cluster::Session;
using snapshot::Reader;
using snapshot::Refusal;
using snapshot::with_opt_in;

constexpr const char* kOurs = "app.kubernetes.io/name=patroni-hush";

// The pod for the dry run where there is no member to copy, or no quota for a copy. It is never stored or
// run, and is written to get past Pod Security. The webhook takes a container of this name for Patroni.
constexpr std::string_view kSmallPod = R"({
  "apiVersion": "v1", "kind": "Pod",
  "metadata": {"generateName": "patroni-hush-doctor-"},
  "spec": {"containers": [{
    "name": "patroni", "image": "registry.k8s.io/pause:3.10",
    "resources": {"limits": {"cpu": "100m", "memory": "64Mi"}},
    "securityContext": {"runAsNonRoot": true, "allowPrivilegeEscalation": false,
                        "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}}}]}})";

Task<std::size_t> count_ready(Session& session, const Webhook& webhook) {
  const kube::Collection slices{kube::path("discovery.k8s.io/v1", webhook.name_space, "endpointslices"),
                                "kubernetes.io/service-name=" + webhook.service};
  const json::array found = co_await session.list(slices);
  std::size_t ready = 0;
  for (const JsonView slice : found) {
    for (const JsonView endpoint : slice["endpoints"].items()) {
      const JsonView condition = endpoint["conditions"]["ready"];
      if (!condition.exists() || condition.is_true()) ++ready;
    }
  }
  co_return ready;
}

// Policies that admit the database's pods admit a copy of one, so that comes first.
Task<std::vector<json::value>> pods_to_try(const Reader& reader, const PatroniPod* model,
                                           std::string name_space) {
  json::value small = parse_json(kSmallPod);
  set(small.at("metadata"), "namespace", json::string(name_space));
  if (model == nullptr) co_return std::vector(1, with_opt_in(small));

  json::value next = co_await next_pod(reader, name_space, model->member);
  next = snapshot::without_agent(std::move(next));
  // An image of its own would hide the one that the webhook injects.
  next.at_pointer("/metadata/annotations").as_object().erase("patroni-hush/image");
  for (const char* field : {"labels", "annotations"})
    set(small.at("metadata"), field, JsonView(next)["metadata"][field].copy());
  small.at_pointer("/spec/containers/0/image") = json::string(model->pod.patroni.image);
  co_return std::vector{model->opted_in ? next : with_opt_in(next), with_opt_in(small)};
}

// Returns whether the webhook was called.
Task<bool> try_out(const Reader& reader, const Facts& facts, Webhook& webhook) {
  Session& session = reader.session();
  const std::vector<std::string> only = only_namespaces(webhook.configuration);
  const auto is_covered = [&](const std::string& name) {
    return only.empty() || std::ranges::count(only, name) > 0;
  };
  const std::vector<PatroniPod> pods = facts.pods();
  auto model = std::ranges::find_if(pods, &PatroniPod::opted_in);
  if (model == pods.end()) {
    model = std::ranges::find_if(
        pods, [&](const PatroniPod& each) { return !each.opted_out && is_covered(each.pod.name_space); });
  }
  webhook.tried_in = session.name_space().empty() ? session.default_namespace() : session.name_space();
  if (!is_covered(webhook.tried_in)) webhook.tried_in = only.front();
  if (model != pods.end()) webhook.tried_in = model->pod.name_space;

  std::optional<bool> called;
  std::optional<Refusal> first;
  const auto candidates =
      co_await pods_to_try(reader, model == pods.end() ? nullptr : &*model, webhook.tried_in);
  for (const json::value& pod : candidates) {
    snapshot::DryRun result = co_await snapshot::dry_run(session, pod);
    if (result.refusal) {
      if (!first && !called) first = result.refusal;
      continue;
    }
    called = result.met_webhook();
    if (!snapshot::container_of(result.pod, kSidecar).exists()) continue;
    webhook.injected = std::move(result.pod);
    break;
  }
  if (!called) throw advice("the dry run of a pod is refused: " + first->cause);
  if (first && first->by != Refusal::By::quota) webhook.refusal = first->cause;
  if (*called) co_return true;

  const json::value holder = co_await session.get(kube::path("v1", "", "namespaces", webhook.tried_in));
  if (JsonView(holder).label(kInjectKey).text() == "false") webhook.tried_in.clear();
  co_return false;
}

// The API server's proxy takes the same path as its calls to a webhook, but checks no certificate.
Task<std::optional<bool>> is_reachable(Session& session, const Webhook& webhook, std::int64_t port) {
  const std::string path =
      fmt::format("{}/https:{}:{}/proxy/", kube::path("v1", webhook.name_space, "services"),
                  net::percent_encode(webhook.service), port);
  try {
    co_await session.client().get(path);
  } catch (const Failure& error) {
    if (error.kind == Failure::Kind::advice) throw;
    if (error.refused(403)) co_return std::nullopt;
    co_return error.refused() && error.status < 500;  // A firewall that drops packets shows as a timeout.
  }
  co_return true;
}

}  // namespace

Task<json::value> find_webhook(Session& session) {
  const json::array found = co_await session.list(
      {kube::path("admissionregistration.k8s.io/v1", "", "mutatingwebhookconfigurations"), kOurs});
  co_return found.empty() || JsonView(found.front())["webhooks"].items().empty() ? json::value()
                                                                                 : found.front();
}

std::vector<std::string> only_namespaces(JsonView configuration) {
  std::vector<std::string> names;
  for (const JsonView hook : configuration["webhooks"].items()) {
    for (const JsonView test : hook["namespaceSelector"]["matchExpressions"].items()) {
      if (test["key"].text() != "kubernetes.io/metadata.name" || test["operator"].text() != "In") continue;
      for (const JsonView name : test["values"].items()) names.push_back(name.str());
    }
  }
  return names;
}

Task<Webhook> examine_webhook(const Reader& reader, const Facts& facts) {
  Session& session = reader.session();
  Webhook webhook;
  webhook.configuration = co_await find_webhook(session);
  const auto hooks = JsonView(webhook.configuration)["webhooks"].items();
  const JsonView service = hooks.empty() ? JsonView() : JsonView(hooks.front())["clientConfig"]["service"];
  webhook.name_space = service["namespace"].str();
  webhook.service = service["name"].str();
  webhook.deployments = co_await attempt(
      session, session.list({kube::path("apps/v1", webhook.name_space, "deployments"), kOurs}));
  if (!webhook.is_registered()) co_return webhook;

  webhook.ready_replicas = co_await attempt(session, count_ready(session, webhook));
  webhook.pods =
      co_await attempt(session, session.list({kube::path("v1", webhook.name_space, "pods"), kOurs}));
  webhook.called = co_await attempt(session, try_out(reader, facts, webhook));
  const std::vector<std::string> only = only_namespaces(webhook.configuration);
  if (webhook.called == false && !webhook.tried_in.empty() &&
      (only.empty() || std::ranges::count(only, webhook.tried_in) > 0))
    webhook.reachable = co_await is_reachable(session, webhook, service["port"].integer().value_or(443));
  co_return webhook;
}

Task<SlicePolicy> find_slice_policy(Session& session) {
  for (const char* version : {"admissionregistration.k8s.io/v1", "admissionregistration.k8s.io/v1beta1"}) {
    const std::string path = kube::path(version, "", "mutatingadmissionpolicybindings") +
                             "?labelSelector=" + net::percent_encode(kOurs);
    const json::value found = co_await cluster::get_if_exists(session, path);
    if (!found.is_null())
      co_return JsonView(found)["items"].items().empty() ? SlicePolicy::not_installed
                                                         : SlicePolicy::installed;
  }
  co_return SlicePolicy::not_supported;
}

}  // namespace hush::doctor
