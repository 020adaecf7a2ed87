// The API server's side of the world.

#include "sidecar/simulation/world.hpp"

namespace hush::simulation {

void World::store(test::PodSpec pod, bool removed) {
  pod.version = etcd_.history.size() + 1;
  const auto& change = etcd_.history.emplace_back(test::pod(pod), removed);
  if (removed) {
    etcd_.pods.erase(pod.name);
  } else {
    etcd_.pods[pod.name] = pod;
  }
  std::erase_if(watches_, [](const Watch& watch) { return !watch.wire->open; });
  for (const auto& watch : watches_) {
    if (pod.version > watch.after)
      send(watch.wire, [event = watch.event, change] { event(change.first, change.second); });
  }
}

void World::list(std::function<void(std::optional<Listing>)> done) {
  const auto slowness = [this] { return meets(Fault::lists_slow) ? Duration(pick(2500)) : latency(); };
  after(slowness(), [this, slowness, done = std::move(done)] {
    std::optional<Listing> listing;
    if (!meets(Fault::lists_refused)) {
      listing = Listing{.version = {etcd_.history.size()}};
      for (const auto& [name, pod] : etcd_.pods) listing->pods.push_back(test::pod(pod));
    }
    after(slowness(),
          [this, done, listing, read = now_] { done(read < down_until_ ? std::nullopt : listing); });
  });
}

std::shared_ptr<World::Wire> World::watch(const Watch& watch) {
  after(latency(), watch.wire, [this, watch] {
    if (meets(Fault::watches_refused) || now_ < down_until_) {
      send(watch.wire, [ended = watch.ended] { ended(false); });
      return;
    }
    send(watch.wire, watch.opened);
    // From a version that lies ahead, as after a restore, the watch is silent until that has come.
    for (auto index = watch.after; index < etcd_.history.size(); ++index)
      send(watch.wire,
           [event = watch.event, change = etcd_.history[index]] { event(change.first, change.second); });
    watches_.push_back(watch);
  });
  return watch.wire;
}

void World::end_watches(bool expired) {
  for (auto& member : members_) member.stock_would_list = true;
  for (const auto& watch : std::exchange(watches_, {}))
    send(watch.wire, [ended = watch.ended, expired] { ended(expired); });
}

void World::write(Member& member, std::string status, std::optional<model::ResourceVersion> precondition,
                  std::function<void(machines::WriteOutcome)> done) {
  after(latency(), [=, this, &member, uid = member.uid, status = std::move(status), done = std::move(done)] {
    auto pod = etcd_.pods.at(member.name);
    const bool lost = meets(Fault::writes_lost) && pick(2) == 0;
    const bool refused = meets(Fault::writes_refused) || uid != member.uid ||
                         (precondition && precondition->number != pod.version);
    if (!refused && (!lost || pick(2) != 0)) {
      ++tally_[pod.status == status ? "writes that changed nothing"
               : precondition       ? "writes by the agent"
                                    : "writes by Patroni"];
      if (std::exchange(pod.status, status) != status) store(pod);
    }
    machines::WriteOutcome outcome{.refused = refused && !precondition};
    if (!refused && !lost) outcome.pod = test::pod(etcd_.pods.at(member.name));
    after(latency(), [done, outcome] { done(outcome); });
  });
}

}  // namespace hush::simulation
