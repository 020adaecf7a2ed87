#include "sidecar/worker/own_pod.hpp"

#include "net/backoff.hpp"

namespace hush::worker {
namespace {

constexpr Duration kRereadEvery = 30s;

Task<model::Pod> ask(kube::Client& client, const AgentConfig& config, std::optional<std::string> patch) {
  const auto path = kube::path("v1", config.name_space, "pods", config.pod_name);
  const auto json =
      co_await (patch ? client.send("PATCH", path, kube::kMergePatch, *patch) : client.get(path));
  co_return or_fail(model::parse_pod(json));
}

}  // namespace

Task<model::Pod> find_own_pod(kube::Client& client, const AgentConfig& config) {
  log::Trouble trouble;
  for (net::Backoff backoff(250ms, 5s);;) {
    try {
      auto pod = co_await ask(client, config, std::nullopt);
      trouble.clear("reached the API server");
      co_return pod;
    } catch (const Failure& failure) {
      trouble.report(fmt::format("cannot read pod {}/{}, so Patroni's connections are relayed unopened: {}",
                                 config.name_space, config.pod_name, failure.what()));
    }
    co_await net::sleep(backoff.next());
  }
}

Task<> tend_own_pod(kube::Client& client, const AgentConfig& config, mirror::Driver& driver,
                    machines::Advert advert) {
  log::Trouble trouble;
  // If something keeps removing the annotation, the fight must not become churn of its own.
  net::Backoff backoff(1s, 5min);
  auto checked = driver.self().version;
  const std::function<bool()> pod_changed = [&] { return driver.self().version != checked; };
  for (;;) {
    checked = driver.self().version;
    const bool advertised = machines::advert_of(driver.self()) == advert;
    std::optional<std::string> patch;
    if (advertised) {
      const bool changed = co_await driver.changed().wait_until(pod_changed, Clock::now() + kRereadEvery);
      if (changed || driver.machine().mirror.live()) continue;
    } else {
      patch = machines::advert_patch(advert, driver.self().uid);
    }

    try {
      auto pod = co_await ask(client, config, patch);
      driver.tell([&](machines::Machine& machine, machines::Turn& turn) {
        machine.mirror.replied(turn, std::move(pod), checked);
      });
      trouble.clear();
    } catch (const Failure& failure) {
      if (patch)
        trouble.report(
            fmt::format("cannot annotate the pod, so no peer can reach this agent: {}", failure.what()));
    }
    if (patch) co_await net::sleep(backoff.next());
  }
}

}  // namespace hush::worker
