#include <memory>

#include "base/names.hpp"
#include "cli/commands.hpp"
#include "cli/inject_command.hpp"
#include "injector/webhook/server.hpp"
#include "kube/service.hpp"

namespace hush::cli {
namespace {

struct WebhookOptions {
  InjectorOptions injector;
  webhook::Options server{.service_account_dir = std::string(kStandardAccountDir)};
  bool check = false;
};

int run(WebhookOptions options) {
  const auto own = kube::service_address_in_environment();
  if (own) options.server.api = *own;
  if (own && options.injector.api_host.empty()) {
    options.injector.api_host = own->host;
    options.injector.api_port = own->port;
  }

  std::vector<std::string> errors;
  auto config = load_injector_config(options.injector);
  if (!config) errors.push_back(config.error().message);
  if (options.check) return errors.empty() ? 0 : report_usage_errors("webhook", errors);
  const auto& [name_space, secret, service, configuration, repair] = options.server.shared;
  if (options.server.tls_dir.empty() &&
      (name_space.empty() || secret.empty() || service.empty() || configuration.empty())) {
    errors.emplace_back(
        "a certificate is needed: give --tls-dir, or all of --tls-secret, --namespace, --service and "
        "--webhook-configuration");
  } else if (options.server.calls_api() && !own) {
    errors.emplace_back(
        "--tls-secret, --limit-ranges and --grant-role work only in a pod: KUBERNETES_SERVICE_HOST and _PORT "
        "are not set");
  }
  if (!errors.empty()) return report_usage_errors("webhook", errors);

  if (!net::is_ip(config->api.host)) {
    log::warn(
        "the API server's address is a name, so Patroni cannot fall back to it; set --api-ip to its "
        "cluster IP");
  }
  net::run(webhook::serve(std::move(options.server), std::move(*config)));
  return 0;
}

}  // namespace

Command webhook_command() {
  const auto options = std::make_shared<WebhookOptions>();
  webhook::Options& server = options->server;
  std::vector<Flag> flags = {
      {"--check", "", "Only check --config, and exit with 2 if it is bad", into(options->check)},
      {"--listen", "ADDRESS", "HTTPS, for the API server", into(server.listen, net::parse_listen_address),
       net::to_string(server.listen)},
      {"--metrics-listen", "ADDRESS", "/metrics, /healthz and /readyz",
       into(server.metrics_listen, net::parse_listen_address), net::to_string(server.metrics_listen)},
      {"--tls-dir", "DIR", "Holds tls.crt and tls.key, which are reloaded when they change",
       into(server.tls_dir)},
      {"--tls-secret", "NAME",
       "Without --tls-dir: the Secret in which to keep a certificate of its own making",
       into(server.shared.secret)},
      {"--namespace", "NAME", "The namespace of that Secret and of the Service",
       into(server.shared.name_space)},
      {"--service", "NAME", "The Service to make the certificate for", into(server.shared.service)},
      {"--webhook-configuration", "NAME", "The MutatingWebhookConfiguration to write its CA to",
       into(server.shared.webhook_configuration)},
      {"--repair-configuration", "NAME", "A second one, which calls /repair after all other webhooks",
       into(server.shared.repair_configuration)},
      {"--limit-ranges", "", "Watch LimitRanges, and fit the agent's resources to them",
       into(server.read_limit_ranges)},
      {"--limit-ranges-in", "NAMES", "Watch them only in these namespaces, with commas between them",
       into(server.limit_range_namespaces)},
      {"--grant-role", "NAME",
       "A ClusterRole to bind to the service accounts of each namespace that has opted in",
       into(server.grants.role)},
      {"--grant-namespaces", "NAMES", "More namespaces to bind it in, with commas between them",
       into(server.grants.namespaces)},
      {"--service-account-dir", "DIR", "The token and the cluster's CA", into(server.service_account_dir),
       server.service_account_dir},
      {"--shutdown-delay", "DURATION", "How long to serve on after SIGTERM",
       into(server.shutdown_delay, parse_duration), hush::to_string(server.shutdown_delay)},
  };
  std::ranges::move(injector_flags(options->injector), std::back_inserter(flags));
  std::ranges::move(log_flags(), std::back_inserter(flags));
  return {
      .name = "webhook",
      .summary = "Add the agent to pods as they are created",
      .footer =
          "The Helm chart runs this. In a pod, --api-ip and --api-port default to the pod's own API address.",
      .flags = flags,
      .run = [options] { return run(*options); },
      .reads_environment = true};
}

}  // namespace hush::cli
