#pragma once

#include <functional>
#include <memory>

#include "net/listener.hpp"
#include "sidecar/machines/live.hpp"
#include "sidecar/machines/reason.hpp"
#include "sidecar/metrics/page.hpp"

namespace hush::metrics {

// What the supervisor and the worker can both report.
struct Vitals {
  bool ready = false;  // Patroni may start
  bool worker_up = false;
  bool relaying = false;
  std::uint64_t worker_restarts = 0;
  bool listening = false;
  machines::Spare spare = machines::Spare::none;
  std::optional<machines::Reason> not_hushed;  // only while there is no Agent to say
};

// Serves /metrics, /healthz and /readyz, once it is told to accept. `more` adds to each scrape.
std::unique_ptr<net::Listener> make_endpoint(const Executor& executor, os::Descriptor socket,
                                             std::function<Vitals()> vitals,
                                             std::function<void(Page&)> more = nullptr);

}  // namespace hush::metrics
