#include "tools/doctor/api_address.hpp"

#include <fmt/core.h>

#include "base/names.hpp"
#include "tools/cluster/requests.hpp"
#include "tools/snapshot/objects.hpp"

namespace hush::doctor {
namespace {

// Empty if the platform gives pods a host name for the API server.
std::string_view fallback_ip(JsonView pod) {
  for (const JsonView alias : pod["spec"]["hostAliases"].items()) {
    const std::string_view ip = alias["ip"].text();
    if (ip != "127.0.0.1" && ip != "::1" && snapshot::contains(alias["hostnames"], kGateName)) return ip;
  }
  return {};
}

std::string_view fallback_port(JsonView pod) {
  for (const JsonView container : pod["spec"]["containers"].items()) {
    if (container["volumeMounts"].find("name", kTrustVolume).exists())
      return container["env"].find("name", "KUBERNETES_SERVICE_PORT")["value"].text();
  }
  return {};
}

}  // namespace

Task<Result<boost::json::value>> read_api_service(cluster::Session& session) {
  return cluster::attempt(session, session.get(kube::path("v1", "default", "services", "kubernetes")));
}

Issues check_api_address(JsonView service, JsonView pod, const std::string& subject,
                         const std::string& rollout) {
  const std::string_view ip = fallback_ip(pod);
  const std::string_view port = fallback_port(pod);
  const std::string_view real_ip = service["spec"]["clusterIP"].text();
  const std::string real_port =
      std::to_string(service["spec"]["ports"].find("name", "https")["port"].integer().value_or(443));
  if (ip.empty() || port.empty() ||
      (snapshot::contains(service["spec"]["clusterIPs"], ip) && port == real_port))
    return {};
  return {{Verdict::failure, subject,
           fmt::format("{} {} port {} for the API server, but the Service default/kubernetes has {} port {}. "
                       "Patroni could not reach the API server without our containers.",
                       subject.empty() ? "New pods get" : "The pod has", ip, port, real_ip, real_port),
           subject.empty()
               ? fmt::format("Set the chart's apiServer.clusterIP to {0} and apiServer.port to {1}, or give "
                             "`--api-ip {0} --api-port {1}` to inject.",
                             real_ip, real_port)
               : "Once new pods get the right address, run " + rollout + "."}};
}

}  // namespace hush::doctor
