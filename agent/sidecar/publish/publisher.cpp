#include "sidecar/publish/publisher.hpp"

#include <random>

#include "base/names.hpp"
#include "net/backoff.hpp"

namespace hush::publish {

Publisher::Publisher(kube::Client& client, Owner owner, const machines::Live& live,
                     metrics::Counters& counters, const state::Dir& state)
    : client_(client), owner_(std::move(owner)), live_(live), counters_(counters), state_(state) {}

void Publisher::update(reporting::MemberReport report) {
  report_ = std::move(report);
  updated_.notify();
}

Task<> Publisher::send(Write write) {
  try {
    co_await client_.send("PATCH", write.path, kube::kMergePatch, write.merge);
    co_return;
  } catch (const Failure& failure) {
    if (!failure.refused(404)) throw;
  }
  const auto target = write.path + "?fieldManager=patroni-hush&force=true";
  co_await client_.send("PATCH", target, kube::kApplyPatch, write.apply);
}

Task<bool> Publisher::write(const reporting::MemberReport& report, Duration heartbeat) {
  const auto what =
      fmt::format("the {} {}", store_ == Store::lease ? "Lease" : "ConfigMap", report_name(owner_.pod_name));
  std::string cause;
  try {
    co_await send(make_write(*store_, report, owner_, heartbeat, std::chrono::system_clock::now()));
    trouble_.clear(what + " can be written again");
    state_.mark(state::kPublished);
    withdrawn_ = false;
    co_return true;
  } catch (const Failure& failure) {
    const bool forbidden = failure.refused(403);
    if (forbidden && state_.marked(state::kPublished)) {
      ++counters_.publishes_withdrawn;
      if (!std::exchange(withdrawn_, true))
        log::info("the right to write {} has been withdrawn, as it is when the namespace opts out", what);
      co_return false;
    }
    ++(forbidden           ? counters_.publishes_forbidden
       : failure.refused() ? counters_.publishes_rejected
                           : counters_.publishes_lost);
    cause = std::string(failure.what()) +
            (forbidden ? "; the pod's service account needs create and patch on it" : "");
  }
  trouble_.report(fmt::format("cannot write {}, which does not affect Patroni: {}", what, cause));
  co_return false;
}

// The object in the other store stays until the pod goes, because the agent may not delete it.
void Publisher::follow_store() {
  const auto before = std::exchange(store_, live_.settings.store);
  if (!before || before == store_) return;
  throttle_ = {};
  state_.mark(state::kPublished, false);
}

Task<> Publisher::run() {
  std::minstd_rand random(std::random_device{}());
  net::Backoff backoff(1s, 2min);
  const std::function<bool()> store_changed = [this] { return store_ != live_.settings.store; };
  while (!report_) co_await updated_.wait();
  for (;;) {
    follow_store();
    const auto settings = live_.settings;
    const auto report = *report_;
    const auto due = throttle_.next(report, settings);
    const auto now = Clock::now();
    if (due.at > now) {
      co_await updated_.wait(due.at);
      continue;
    }
    if (co_await write(report, settings.heartbeat)) {
      ++counters_.publishes.at(static_cast<std::size_t>(due.occasion));
      throttle_.published(report, settings, now, std::uniform_real_distribution(-1.0, 1.0)(random));
      backoff.reset();
    } else {
      co_await updated_.wait_until(store_changed,
                                   Clock::now() + std::min(backoff.next(), settings.heartbeat));
    }
  }
}

}  // namespace hush::publish
