#include "sidecar/metrics/endpoint.hpp"

#include "base/version.hpp"
#include "net/http_server.hpp"

namespace hush::metrics {
namespace {

constexpr std::size_t kMostConnections = 32;

net::Response scrape(const Vitals& vitals, const std::function<void(Page&)>& more) {
  Page page;
  if (more) more(page);
  if (vitals.not_hushed) {
    page.gauge("hushed", "Whether position-only patches are being absorbed.").add(0);
    page.gauge("not_hushed", "Why they are not.").add(1, {{"reason", name(*vitals.not_hushed)}});
  }
  if (vitals.spare != rules::Spare::none)
    page.gauge("spare_up", "Whether the pod's spare answers the agent.")
        .add(vitals.spare == rules::Spare::up);
  page.gauge("listening", "Whether Patroni's port on loopback is open.").add(vitals.listening);
  page.gauge("worker_up", "Whether the worker process is running.").add(vitals.worker_up);
  page.counter("worker_restarts_total", "Times that the supervisor replaced the worker.")
      .add(vitals.worker_restarts);
  page.gauge("relaying", "Whether the supervisor or the spare relays Patroni's connections unopened.")
      .add(vitals.relaying);
  page.gauge("build_info", "The agent's version.").add(1, {{"version", hush::version()}});
  page.add_process();
  return net::respond(200, "text/plain; version=0.0.4; charset=utf-8", page.text());
}

}  // namespace

std::unique_ptr<net::Listener> make_endpoint(const Executor& executor, os::Descriptor socket,
                                             std::function<Vitals()> vitals,
                                             std::function<void(Page&)> more) {
  auto respond = [vitals = std::move(vitals), more = std::move(more)](const net::Request& request) {
    if (request.method != "GET" && request.method != "HEAD") {
      auto refusal = net::respond_text(405, "only GET and HEAD are served\n");
      refusal.headers.emplace_back("Allow", "GET, HEAD");
      return refusal;
    }
    const auto path = net::path_of(request.target);
    if (path == "/metrics") return scrape(vitals(), more);
    if (path == "/healthz" || (path == "/readyz" && vitals().ready)) return net::respond_text(200, "ok\n");
    if (path == "/readyz") return net::respond_text(503, "Patroni may not start yet\n");
    return net::respond_text(404, "try /metrics, /healthz or /readyz\n");
  };
  return std::make_unique<net::Listener>(executor, std::move(socket), kMostConnections,
                                         net::serve_http({}, std::move(respond)));
}

}  // namespace hush::metrics
