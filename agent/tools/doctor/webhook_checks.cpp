#include "tools/doctor/webhook_checks.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "net/expiry.hpp"
#include "tools/terminal/human.hpp"

namespace hush::doctor {
namespace {

// cert-manager renews a certificate long before this.
constexpr auto kExpiryWarning = std::chrono::days(14);

std::string webhook_pods(const Webhook& webhook, std::string_view verb) {
  return fmt::format("`kubectl -n {} {} -l app.kubernetes.io/name=patroni-hush`", webhook.name_space, verb);
}

Issues registered(const Facts& facts) {
  if (!facts.webhook) return {unknown(facts.webhook.error().message)};
  if (facts.webhook->has_value()) return {};
  const bool by_hand = std::ranges::any_of(facts.pods, &PatroniPod::has_agent) &&
                       std::ranges::none_of(facts.pods, &PatroniPod::opted_in);
  return {{by_hand ? Verdict::warning : Verdict::failure, "",
           "There is none, so no new pod is given an agent.",
           "Install the Helm chart, unless you add the agent to your manifests with `patroni-hush inject`."}};
}

// After an upgrade that failed, the old pods go on serving, so nothing else shows it.
Issues rolled_out(const Webhook& webhook) {
  if (!webhook.pods) return {unknown(webhook.pods.error().message)};
  if (!webhook.deployments) return {unknown(webhook.deployments.error().message)};
  Issues issues;
  const auto warn = [&](JsonView object, const std::string& problem, const std::string& command) {
    issues.push_back(
        {Verdict::warning, object.qualified_name(), problem,
         fmt::format("See {}. If an upgrade has failed, go back with `helm -n {} rollback {}`.", command,
                     webhook.name_space, object.label("app.kubernetes.io/instance").text())});
  };
  for (const JsonView pod : *webhook.pods) {
    const bool ready = pod["status"]["conditions"].find("type", "Ready")["status"].text() == "True";
    if (ready || status::is_finished(pod) || pod["metadata"]["deletionTimestamp"].exists()) continue;
    const std::string reason = status::why_down(status::container_status_of(pod, "webhook"));
    warn(pod, "This pod of the webhook is not Ready" + (reason.empty() ? "." : " (" + reason + ")."),
         describe_command({.name_space = webhook.name_space, .name = pod.name()}));
  }
  for (const JsonView deployment : *webhook.deployments) {
    const auto wanted = deployment["spec"]["replicas"].integer();
    if (!issues.empty() || deployment["status"]["updatedReplicas"].integer().value_or(0) >= wanted) continue;
    warn(deployment, "The webhook's Deployment lacks pods of its newest version.",
         fmt::format("`kubectl -n {} describe deployment {}`", webhook.name_space, deployment.name()));
  }
  return issues;
}

Issues running(const Webhook& webhook) {
  if (!webhook.ready_replicas) return {unknown(webhook.ready_replicas.error().message)};
  if (*webhook.ready_replicas > 0) return rolled_out(webhook);
  return {{Verdict::failure, webhook.name_space + "/" + webhook.service,
           "The Service has no ready pod, so new pods start without an agent.",
           "See why with " + webhook_pods(webhook, "describe pods") + "."}};
}

Issues certified(const Webhook& webhook, status::WallTime now) {
  const std::string fix = "The webhook or cert-manager keeps the caBundle up to date. See " +
                          webhook_pods(webhook, "logs") +
                          ", and make sure that no GitOps tool overwrites the field.";
  const auto issue = [&](Verdict verdict, const std::string& problem) {
    return Issues{{verdict, webhook.configuration, problem, fix}};
  };
  const auto expiry = net::last_expiry(webhook.ca);
  if (!expiry) return issue(Verdict::failure, "Its caBundle is of no use: " + expiry.error().message + ".");
  const auto left = std::chrono::floor<std::chrono::minutes>(wall_time(*expiry) - now);
  if (left < 0s) return issue(Verdict::failure, "Its CA expired " + terminal::duration(-left) + " ago.");
  if (webhook.reachable.value_or(false)) {
    return issue(Verdict::failure,
                 "The API server reaches the webhook but does not use it. Most likely the "
                 "caBundle does not match the webhook's certificate.");
  }
  if (left < kExpiryWarning)
    return issue(Verdict::warning, "Its CA expires in " + terminal::duration(left) + ".");
  return {};
}

Issues called(const Webhook& webhook) {
  if (!webhook.called) return {unknown(webhook.called.error().message)};
  if (!*webhook.called) return {webhook_not_called()};
  if (webhook.refusal.empty()) return {};
  return {{Verdict::warning, "",
           "A deleted member might not come back, because a copy of its pod is refused: " + webhook.refusal,
           "`patroni-hush doctor --preflight -A` says whether the agent is the cause."}};
}

}  // namespace

Issue webhook_not_called() {
  return {
      Verdict::failure, "", "A pod that opted in, created as a dry run, did not go through the webhook.",
      "Let the control plane reach the webhook's pods on their port: check firewalls and NetworkPolicies. "
      "The API server's log has the error."};
}

void add_slice_check(std::vector<Check>& checks, const Facts& facts) {
  const bool wanted = facts.webhook && facts.webhook->has_value() && (*facts.webhook)->quiets_slices;
  if (!wanted || std::ranges::none_of(facts.databases.all, &Database::lock_is_endpoints)) return;
  Check check{"endpoint-slices", "The leaders' EndpointSlices are quiet"};
  for (const Database& database : facts.databases.all) {
    const auto has_agent = [](const Instance& member) { return member.summary.has_agent; };
    if (!database.slice_follows_lock || std::ranges::none_of(database.members, has_agent)) continue;
    check.issues.push_back(
        {Verdict::warning, database.qualified_name(),
         "Each renewal of the lock rewrites the Service's EndpointSlice, which is sent to every node.",
         fmt::format(
             "The webhook stops that within a few renewals, if it is running and the namespace has the label "
             "patroni-hush/inject. With the value annotated, the label opts no further pod in: "
             "`kubectl label namespace {} patroni-hush/inject=annotated`.",
             database.name_space)});
  }
  checks.push_back(std::move(check));
}

void add_webhook_checks(std::vector<Check>& checks, const Facts& facts) {
  checks.push_back({"webhook-registered", "The webhook is registered", registered(facts)});
  if (!facts.webhook || !facts.webhook->has_value()) return;
  const Webhook& webhook = **facts.webhook;
  checks.push_back({"webhook-running", "The webhook is running", running(webhook)});
  if (checks.back().verdict() == Verdict::failure) return;
  checks.push_back({"webhook-certificate", "The API server can trust the webhook's certificate",
                    certified(webhook, facts.now)});
  if (checks.back().verdict() == Verdict::failure) return;
  checks.push_back({"webhook-called", "The API server calls the webhook", called(webhook)});
}

}  // namespace hush::doctor
