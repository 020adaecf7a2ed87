#include "tools/doctor/webhook.hpp"

#include <fmt/core.h>

#include "base/base64.hpp"
#include "base/json_edit.hpp"
#include "base/names.hpp"
#include "tools/doctor/attempt.hpp"
#include "tools/doctor/trial.hpp"

namespace hush::doctor {
namespace {

using cluster::Session;

constexpr const char* kOurs = "app.kubernetes.io/name=patroni-hush";

// The trial pod where there is no member to copy, or no quota for a copy. It is never stored or run, and is
// written to get past Pod Security. The webhook takes a container of this name for Patroni.
constexpr std::string_view kTrialPod = R"({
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
Task<std::vector<json::value>> trial_pods(Session& session, const PatroniPod* member,
                                          std::string name_space) {
  json::value small = parse_json(kTrialPod);
  set(small.at("metadata"), "namespace", json::string(name_space));
  if (member == nullptr) co_return std::vector(1, with_opt_in(small));

  Successor next = co_await next_pod(session, *member);
  // An image of its own would hide the one that the webhook injects.
  next.pod.at_pointer("/metadata/annotations").as_object().erase("patroni-hush/image");
  for (const char* field : {"labels", "annotations"})
    set(small.at("metadata"), field, JsonView(next.pod)["metadata"][field].copy());
  const JsonView patroni = status::container_of(next.pod, member->summary.patroni_container);
  if (patroni.exists()) small.at_pointer("/spec/containers/0/image") = patroni["image"].copy();
  co_return std::vector{member->opted_in ? next.pod : with_opt_in(next.pod), with_opt_in(small)};
}

// Returns whether the webhook was called.
Task<bool> try_out(Session& session, const PatroniPod* member, Webhook& webhook) {
  std::string name_space = member == nullptr ? session.name_space() : member->summary.name_space;
  if (name_space.empty()) name_space = session.default_namespace();
  std::optional<bool> called;
  std::optional<Refusal> first;
  for (const json::value& pod : co_await trial_pods(session, member, name_space)) {
    Trial trial = co_await dry_run(session, pod);
    if (trial.refusal) {
      if (!first && !called) first = trial.refusal;
      continue;
    }
    called = trial.met_webhook();
    if (!status::container_of(trial.pod, kSidecar).exists()) continue;
    webhook.injected = std::move(trial.pod);
    break;
  }
  if (!called) throw advice("a trial pod is refused: " + first->cause);
  if (first && first->by != Refusal::By::quota) webhook.refusal = first->cause;
  if (*called) co_return true;

  const json::value holder = co_await session.get(kube::path("v1", "", "namespaces", name_space));
  if (JsonView(holder).label(kInjectKey).text() == "false") {
    throw advice("the namespace " + name_space + " has opted out; name another with -n");
  }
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

Task<std::optional<Webhook>> examine_webhook(Session& session, const PatroniPod* member) {
  const json::value configuration = co_await find_webhook(session);
  if (configuration.is_null()) co_return std::nullopt;

  const JsonView client = JsonView(JsonView(configuration)["webhooks"].items().front())["clientConfig"];
  const auto ca = decode_base64(client["caBundle"].text());
  Webhook webhook;
  webhook.configuration = JsonView(configuration).name();
  webhook.name_space = client["service"]["namespace"].str();
  webhook.service = client["service"]["name"].str();
  webhook.quiets_slices =
      JsonView(configuration)["webhooks"].find("name", "slices.patroni-hush.invalid").exists();
  if (ca) webhook.ca = *ca;
  webhook.ready_replicas = co_await attempt(session, count_ready(session, webhook));
  webhook.pods =
      co_await attempt(session, session.list({kube::path("v1", webhook.name_space, "pods"), kOurs}));
  webhook.deployments = co_await attempt(
      session, session.list({kube::path("apps/v1", webhook.name_space, "deployments"), kOurs}));

  webhook.called = co_await attempt(session, try_out(session, member, webhook));
  if (webhook.called && !*webhook.called) {
    webhook.reachable =
        co_await is_reachable(session, webhook, client["service"]["port"].integer().value_or(443));
  }
  co_return webhook;
}

}  // namespace hush::doctor
