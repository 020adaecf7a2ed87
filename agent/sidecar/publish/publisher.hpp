#pragma once

#include <optional>

#include "base/log.hpp"
#include "kube/client.hpp"
#include "sidecar/metrics/counters.hpp"
#include "sidecar/publish/object.hpp"
#include "sidecar/state/dir.hpp"

namespace hush::publish {

// Keeps the Lease or ConfigMap up to date. It is output only: nothing else waits for it or reads it.
class Publisher {
 public:
  Publisher(kube::Client& client, Owner owner, const machines::Live& live, metrics::Counters& counters,
            const state::Dir& state);

  Task<> run();
  void update(reporting::MemberReport report);

 private:
  Task<> send(Write write);
  void follow_store();
  Task<bool> write(const reporting::MemberReport& report, Duration heartbeat);

  kube::Client& client_;
  std::optional<Store> store_;  // where the last write went
  Owner owner_;
  const machines::Live& live_;
  metrics::Counters& counters_;
  const state::Dir& state_;
  reporting::Throttle throttle_;
  bool withdrawn_ = false;
  std::optional<reporting::MemberReport> report_;
  net::Signal updated_;
  log::Trouble trouble_;
};

}  // namespace hush::publish
