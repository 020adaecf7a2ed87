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
  const auto& mirror = driver.machine().mirror;
  for (;;) {
    const auto checked = mirror.self().version;
    const auto patch = machines::advert_patch(mirror.self(), advert, mirror.selector());
    if (!patch) {
      const std::function<bool()> changed = [&, followed = mirror.selector().has_value()] {
        return mirror.self().version != checked || mirror.selector().has_value() != followed;
      };
      const bool has_changed = co_await driver.changed().wait_until(changed, Clock::now() + kRereadEvery);
      if (has_changed || mirror.live()) continue;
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
