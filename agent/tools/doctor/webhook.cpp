#include "tools/doctor/webhook.hpp"

#include <fmt/core.h>

#include "base/base64.hpp"
#include "base/names.hpp"
#include "tools/doctor/attempt.hpp"

namespace hush::doctor {
namespace {

namespace json = boost::json;
using cluster::Session;

// It is never stored or run. It is written to get past Pod Security and quotas.
constexpr std::string_view kTrialPod = R"({
  "apiVersion": "v1", "kind": "Pod",
  "metadata": {"generateName": "patroni-hush-doctor-", "labels": {"patroni-hush/inject": "true"}},
  "spec": {"containers": [{
    "name": "trial", "image": "registry.k8s.io/pause:3.10",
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

// The webhook leaves an annotation even on a pod that has no Patroni.
Task<bool> try_out(Session& session, const std::string& name_space) {
  const std::string path = kube::path("v1", name_space, "pods") + "?dryRun=All";
  const json::value trial = parse_json(kTrialPod);
  const json::value admitted = co_await session.post(path, trial);
  if (JsonView(admitted).annotation(kSkippedAnnotation).exists() ||
      JsonView(admitted).annotation(kInjectedAnnotation).exists()) {
    co_return true;
  }
  const std::string namespace_path = kube::path("v1", "", "namespaces", name_space);
  const json::value holder = co_await session.get(namespace_path);
  if (JsonView(holder).label(kInjectKey).text() == "false") {
    throw advice("the namespace " + name_space + " has opted out; name another with -n");
  }
  co_return false;
}

// The webhook takes a container of this name for Patroni.
Task<std::string> injected_image(Session& session, const std::string& name_space) {
  const std::string path = kube::path("v1", name_space, "pods") + "?dryRun=All";
  json::value trial = parse_json(kTrialPod);
  trial.at_pointer("/spec/containers/0/name") = "patroni";
  const json::value admitted = co_await session.post(path, trial);
  co_return status::container_of(admitted, kSidecar)["image"].str();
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

Task<std::optional<Webhook>> examine_webhook(Session& session, std::string name_space) {
  const kube::Collection configurations{
      kube::path("admissionregistration.k8s.io/v1", "", "mutatingwebhookconfigurations"),
      "app.kubernetes.io/name=patroni-hush"};
  const json::array found = co_await session.list(configurations);
  if (found.empty() || JsonView(found.front())["webhooks"].items().empty()) co_return std::nullopt;

  const JsonView client = JsonView(JsonView(found.front())["webhooks"].items().front())["clientConfig"];
  const auto ca = decode_base64(client["caBundle"].text());
  Webhook webhook;
  webhook.configuration = JsonView(found.front()).name();
  webhook.name_space = client["service"]["namespace"].str();
  webhook.service = client["service"]["name"].str();
  if (ca) webhook.ca = *ca;
  webhook.ready_replicas = co_await attempt(session, count_ready(session, webhook));

  webhook.called = co_await attempt(session, try_out(session, name_space));
  if (webhook.called && !*webhook.called) {
    webhook.reachable =
        co_await is_reachable(session, webhook, client["service"]["port"].integer().value_or(443));
  } else if (webhook.called) {
    const auto image = co_await attempt(session, injected_image(session, name_space));
    webhook.image = image.value_or("");
  }
  co_return webhook;
}

}  // namespace hush::doctor
