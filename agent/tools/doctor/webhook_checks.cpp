#include <algorithm>

#include <fmt/core.h>

#include "base/base64.hpp"
#include "net/expiry.hpp"
#include "tools/doctor/checks.hpp"
#include "tools/doctor/webhook.hpp"
#include "tools/snapshot/faults.hpp"
#include "tools/snapshot/objects.hpp"
#include "tools/terminal/human.hpp"

namespace hush::doctor {
namespace {

// cert-manager renews a certificate long before this.
constexpr auto kExpiryWarning = std::chrono::days(14);

std::string webhook_pods(const Webhook& webhook, std::string_view verb) {
  return fmt::format("`kubectl -n {} {} -l app.kubernetes.io/name=patroni-hush`", webhook.name_space, verb);
}

// For an object of the chart's that somebody has deleted. `other` is one that is still there.
std::string restore_release(JsonView other, const std::string& name_space) {
  return fmt::format(
      "Put it back with `helm -n {0} get manifest {1} | kubectl -n {0} apply -f -`, or sync the application "
      "in your GitOps tool.",
      name_space, other.label("app.kubernetes.io/instance").text());
}

Issues unregistered(const Webhook& webhook, const Facts& facts) {
  const std::string problem = "The webhook is not registered, so no new pod is given an agent.";
  if (webhook.deployments && !webhook.deployments->empty()) {
    const JsonView deployment = webhook.deployments->front();
    return {{Verdict::failure, deployment.qualified_name(),
             "The chart is installed, but its MutatingWebhookConfiguration is gone, so no new pod is given "
             "an agent.",
             restore_release(deployment, deployment.namespace_name())}};
  }
  const std::vector<PatroniPod> pods = facts.pods();
  if (!pods.empty() && std::ranges::all_of(pods, &PatroniPod::opted_out)) return {};
  const bool by_hand = !facts.pods_with_agent().empty() && std::ranges::none_of(pods, &PatroniPod::opted_in);
  return {
      {by_hand ? Verdict::warning : Verdict::failure, "", problem,
       webhook.deployments
           ? "Install the Helm chart, unless you add the agent to your manifests with `patroni-hush inject`."
           : "See with `helm list -A` whether the chart is installed. If so, `helm upgrade` puts its objects "
             "back."}};
}

Issues registered(const Facts& facts) {
  if (!facts.webhook) return {unknown(facts.webhook.error().message)};
  if (!facts.webhook->is_registered()) return unregistered(*facts.webhook, facts);
  if (JsonView(facts.webhook->configuration)["webhooks"].find("name", "ready.patroni-hush.invalid").exists())
    return {};
  return {{Verdict::ok, "",
           "The chart's webhook.keepPodsReady is off, so a pod is not Ready while one of our containers is "
           "down."}};
}

// After an upgrade that failed, the old pods go on serving, so nothing else shows it.
Issues rolled_out(const Webhook& webhook, snapshot::WallTime now) {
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
    if (!snapshot::container_of(pod, "webhook").exists() || snapshot::is_finished(pod) ||
        pod["metadata"]["deletionTimestamp"].exists())
      continue;
    const snapshot::Container container = snapshot::parse_container(pod, "webhook");
    const std::string describe =
        fmt::format("`kubectl -n {} describe pod {}`", webhook.name_space, pod.name());
    if (!snapshot::is_ready(pod)) {
      warn(pod,
           "This pod of the webhook is not Ready" +
               (container.fault.empty() ? "." : " (" + container.fault + ")."),
           describe);
    } else if (const auto loop =
                   restart_fault(snapshot::Fault::sidecar_restarts, container, "The webhook's", now)) {
      warn(pod, loop->text, describe);
    }
  }
  for (const JsonView deployment : *webhook.deployments) {
    const auto wanted = deployment["spec"]["replicas"].integer();
    if (!issues.empty() || deployment["status"]["updatedReplicas"].integer().value_or(0) >= wanted) continue;
    warn(deployment, "The webhook's Deployment lacks pods of its newest version.",
         fmt::format("`kubectl -n {} describe deployment {}`", webhook.name_space, deployment.name()));
  }
  return issues;
}

Issues running(const Webhook& webhook, snapshot::WallTime now) {
  if (!webhook.ready_replicas) return {unknown(webhook.ready_replicas.error().message)};
  if (*webhook.ready_replicas > 0) return rolled_out(webhook, now);
  std::string fix = "See why with " + webhook_pods(webhook, "describe pods") + ".";
  if (webhook.deployments && webhook.deployments->empty()) {
    fix = "Its Deployment is gone. " + restore_release(webhook.configuration, webhook.name_space);
  } else if (webhook.deployments &&
             JsonView(webhook.deployments->front())["spec"]["replicas"].integer() == 0) {
    fix = "It is scaled to nothing. Run " + webhook_pods(webhook, "scale deployment --replicas=2") + ".";
  } else if (webhook.pods && std::ranges::any_of(*webhook.pods, snapshot::is_ready)) {
    fix += " A pod is Ready, so the Service itself may be gone. " +
           restore_release(webhook.configuration, webhook.name_space);
  }
  return {{Verdict::failure, webhook.name_space + "/" + webhook.service,
           "The webhook's Service has no ready pod, so new pods start without an agent, and a pod is not "
           "Ready while one of our containers is down.",
           fix}};
}

Issues certified(const Webhook& webhook, snapshot::WallTime now) {
  const JsonView configuration = webhook.configuration;
  const JsonView bundle = JsonView(configuration["webhooks"].items().front())["clientConfig"]["caBundle"];
  const std::string fix = "The webhook or cert-manager keeps the caBundle up to date. See " +
                          webhook_pods(webhook, "logs") +
                          ", and make sure that no GitOps tool overwrites the field.";
  const auto issue = [&](Verdict verdict, const std::string& problem) {
    return Issues{{verdict, configuration.name(), problem, fix}};
  };
  const auto expiry = net::last_expiry(decode_base64(bundle.text()).value_or(""));
  if (!expiry)
    return issue(Verdict::failure, "The webhook's caBundle is of no use: " + expiry.error().message + ".");
  const auto left = std::chrono::floor<std::chrono::minutes>(wall_time(*expiry) - now);
  if (left < 0s)
    return issue(Verdict::failure, "The webhook's CA expired " + terminal::duration(-left) + " ago.");
  if (webhook.reachable.value_or(false)) {
    return issue(Verdict::failure,
                 "The API server reaches the webhook but does not use it. Most likely the "
                 "caBundle does not match the webhook's certificate.");
  }
  if (left < kExpiryWarning)
    return issue(Verdict::warning, "The webhook's CA expires in " + terminal::duration(left) + ".");
  return {};
}

Issues called(const Webhook& webhook) {
  if (!webhook.called) return {unknown(webhook.called.error().message)};
  if (!*webhook.called) return {webhook_not_called(webhook.configuration, webhook.tried_in)};
  if (webhook.refusal.empty()) return {};
  return {{Verdict::warning, "",
           "A deleted member might not come back, because a copy of its pod is refused: " + webhook.refusal,
           "`patroni-hush doctor --preflight -A` says whether the agent is the cause."}};
}

std::string bring_under_policy(const std::string& name_space, const Facts& facts) {
  if (!facts.opt_in_label(name_space).empty())
    return "Check that the chart's onlyNamespaces does not leave it out, and that `kubectl get "
           "mutatingadmissionpolicies` lists ours.";
  return "Our policy stops that in namespaces with the label patroni-hush/inject. With the value annotated, "
         "the label opts no further pod in: `kubectl label namespace " +
         name_space + " patroni-hush/inject=annotated`.";
}

}  // namespace

Issue webhook_not_called(JsonView configuration, const std::string& name_space) {
  const std::vector<std::string> only = only_namespaces(configuration);
  if (!only.empty() && std::ranges::count(only, name_space) == 0) {
    return {Verdict::failure, "", "The webhook does not see the pods of the namespace " + name_space + ".",
            "Add it to the chart's value onlyNamespaces."};
  }
  return {
      Verdict::failure, "", "A pod that opted in, created as a dry run, did not go through the webhook.",
      "Let the control plane reach the webhook's pods on their port: check firewalls and NetworkPolicies. "
      "The API server's log has the error."};
}

void add_slice_check(std::vector<Check>& checks, const Facts& facts) {
  Check check{"endpoint-slices", "No EndpointSlice changes that our policy could keep still"};
  bool matters = false;
  for (const Cluster& cluster : facts.snapshot.clusters) {
    const std::string& in = cluster.identity.name_space;
    if (cluster.identity.store != "endpoints" || std::ranges::none_of(cluster.members, &Member::has_agent) ||
        facts.opt_in_label(in) == "false")
      continue;
    matters = true;
    const auto follows_lock = [&](const snapshot::Service& service) {
      return service.name == cluster.identity.name && service.mirrored_renewal &&
             *service.mirrored_renewal + cluster.lock->ttl > cluster.lock->renewed;
    };
    const auto is_leaving = [&](const Member& each) {
      return each.pod && facts.is_due_for_removal(facts.locate(cluster, each));
    };
    if (!cluster.services || std::ranges::none_of(*cluster.services, follows_lock) ||
        std::ranges::any_of(cluster.members, is_leaving))
      continue;
    if (!facts.slice_policy) {
      check.issues = {unknown(facts.slice_policy.error().message)};
    } else if (*facts.slice_policy == SlicePolicy::installed) {
      check.issues.push_back(
          {Verdict::warning, cluster.identity.qualified_name(),
           "Each renewal of the lock rewrites the Service's EndpointSlice, which is sent to every node.",
           bring_under_policy(in, facts)});
    }
  }
  const std::string effect =
      ", so each renewal of a leader lock rewrites its EndpointSlice, as it does without us.";
  if (facts.slice_policy == SlicePolicy::not_supported) {
    check.issues = {{Verdict::ok, "",
                     "This API server has no MutatingAdmissionPolicy" + effect +
                         " That kind of policy is stable in Kubernetes 1.36, and a beta from 1.34."}};
  } else if (facts.slice_policy == SlicePolicy::not_installed) {
    check.issues = {{Verdict::ok, "", "The chart's MutatingAdmissionPolicy is not installed" + effect,
                     "`helm upgrade` installs it, unless webhook.quietEndpointSlices is off. With `helm "
                     "template`, set apiServer.mutatingPolicyVersion."}};
  }
  if (matters) checks.push_back(std::move(check));
}

void add_webhook_checks(std::vector<Check>& checks, const Facts& facts) {
  Check first{"webhook-registered", "The webhook is registered", registered(facts)};
  const bool is_there = facts.webhook && facts.webhook->is_registered();
  if (is_there || !first.issues.empty()) checks.push_back(std::move(first));
  if (!is_there) return;
  const Webhook& webhook = *facts.webhook;
  checks.push_back({"webhook-running", "The webhook is running", running(webhook, facts.now)});
  if (checks.back().verdict() == Verdict::failure) return;
  checks.push_back({"webhook-certificate", "The API server can trust the webhook's certificate",
                    certified(webhook, facts.now)});
  if (checks.back().verdict() == Verdict::failure || webhook.tried_in.empty()) return;
  checks.push_back({"webhook-called", "The API server calls the webhook", called(webhook)});
}

}  // namespace hush::doctor
