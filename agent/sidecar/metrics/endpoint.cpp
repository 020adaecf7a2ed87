#include "sidecar/metrics/endpoint.hpp"

#include "base/version.hpp"
#include "net/http_server.hpp"
#include "sidecar/sandbox/landlock.hpp"

namespace hush::metrics {
namespace {

constexpr std::size_t kMostConnections = 32;

std::string scrape(const Vitals& vitals, const std::function<void(Page&)>& more) {
  Page page;
  if (more) more(page);
  if (vitals.not_hushed) {
    page.gauge("hushed", "Whether position-only patches are being absorbed.").add(0);
    page.gauge("not_hushed", "Why they are not.").add(1, {{"reason", name(*vitals.not_hushed)}});
  }
  if (vitals.spare != machines::Spare::none)
    page.gauge("spare_up", "Whether the pod's spare answers the agent.")
        .add(vitals.spare == machines::Spare::up);
  page.gauge("listening", "Whether Patroni's port on loopback is open.").add(vitals.listening);
  page.gauge("worker_up", "Whether the worker process is running.").add(vitals.worker_up);
  page.counter("worker_restarts_total", "Times that the supervisor replaced the worker.")
      .add(vitals.worker_restarts);
  page.gauge("relaying", "Whether the supervisor or the spare relays Patroni's connections unopened.")
      .add(vitals.relaying);
  page.gauge("landlock_abi", "The version of Landlock that confines the agent, or 0 if none does.")
      .add(sandbox::landlock_abi());
  page.gauge("build_info", "The agent's version.").add(1, {{"version", hush::version()}});
  page.add_process();
  return page.text();
}

}  // namespace

std::unique_ptr<net::Listener> make_endpoint(const Executor& executor, os::Descriptor socket,
                                             std::function<Vitals()> vitals,
                                             std::function<void(Page&)> more) {
  const net::Health health{
      .metrics = [vitals, more = std::move(more)] { return scrape(vitals(), more); },
      .why_not_ready = [vitals =
                            std::move(vitals)] { return vitals().ready ? "" : "Patroni may not start yet"; }};
  return std::make_unique<net::Listener>(executor, std::move(socket), kMostConnections,
                                         net::serve_health(health));
}

}  // namespace hush::metrics
