#pragma once

#include <optional>

#include "kube/client.hpp"
#include "metrics/counters.hpp"
#include "os/log.hpp"
#include "publish/object.hpp"

namespace hush::publish {

// Keeps the Lease or ConfigMap up to date. It is output only: nothing else waits for it or reads it.
class Publisher {
 public:
  Publisher(kube::Client& client, Store store, Owner owner, Duration min_interval, const core::Live& live,
            metrics::Counters& counters);

  Task<> run();
  void update(core::Report report);

 private:
  Task<bool> write(const core::Report& report, Duration heartbeat);

  kube::Client& client_;
  Store store_;
  Owner owner_;
  const core::Live& live_;
  metrics::Counters& counters_;
  core::Throttle throttle_;
  std::optional<core::Report> report_;
  net::Signal updated_;
  log::Trouble trouble_;
};

}  // namespace hush::publish
