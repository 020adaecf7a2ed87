#pragma once

#include <optional>

#include "base/log.hpp"
#include "kube/client.hpp"
#include "sidecar/metrics/counters.hpp"
#include "sidecar/publish/object.hpp"

namespace hush::publish {

// Keeps the Lease or ConfigMap up to date. It is output only: nothing else waits for it or reads it.
class Publisher {
 public:
  Publisher(kube::Client& client, Store store, Owner owner, Duration min_interval, const rules::Live& live,
            metrics::Counters& counters);

  Task<> run();
  void update(rules::MemberReport report);

 private:
  Task<> send(Write write);
  Task<bool> write(const rules::MemberReport& report, Duration heartbeat);

  kube::Client& client_;
  Store store_;
  Owner owner_;
  const rules::Live& live_;
  metrics::Counters& counters_;
  rules::Throttle throttle_;
  std::optional<rules::MemberReport> report_;
  net::Signal updated_;
  log::Trouble trouble_;
};

}  // namespace hush::publish
