// Time, and the faults.

#include "sidecar/simulation/world.hpp"

#include <stdexcept>

#include "model/status.hpp"

namespace hush::simulation {

World::World(unsigned seed, std::size_t size, Tally& tally) : random_(seed), tally_(tally), members_(size) {
  for (std::size_t index = 0; index < size; ++index) {
    auto& member = members_[index];
    member.name = member.uid = "db-" + std::to_string(index);
    member.live = {.settings = {.heartbeat = 4s}, .timing = {.loop_wait = 1s, .known = true}};
    member.acknowledged = {0};
    store({.name = member.name, .uid = member.uid, .agent = true});
    member.port.connected = now_;
    start_containers(member);
    tick(member);
    after(Duration(pick(1000)), [this, &member] { cycle(member); });
  }
  end_faults();
  run_for(8s);
}

void World::promise(bool kept, const std::string& what) const {
  if (kept) return;
  std::string faults;
  for (const auto fault : faults_) faults += " " + std::to_string(static_cast<int>(fault));
  throw std::logic_error(
      fmt::format("{}, at {} ms, with faults{}", what, (now_ - Instant(1h)) / 1ms, faults));
}

void World::after(Duration delay, Job job) {
  agenda_.emplace(now_ + delay, std::move(job));
}

void World::after(Duration delay, const std::shared_ptr<Wire>& wire, Job job) {
  after(delay, [wire, job = std::move(job)] {
    if (wire->open) job();
  });
}

void World::send(const std::shared_ptr<Wire>& wire, Job job) {
  wire->busy_until = std::max<Instant>(wire->busy_until, now_ + latency());
  after(std::chrono::ceil<Duration>(wire->busy_until - now_), wire, std::move(job));
}

void World::run_for(Duration length) {
  const auto end = now_ + length;
  while (agenda_.begin()->first <= end) {
    const auto next = agenda_.extract(agenda_.begin());
    now_ = next.key();
    next.mapped()();
  }
  now_ = end;
}

void World::inject(Fault fault, Member& member) {
  auto pod = etcd_.pods.at(member.name);
  auto& patroni = member.patroni;
  switch (fault) {
    case Fault::patronictl:
      if (!member.machine || member.port.worker_socket == 0) break;
      member.patronictl.running = !member.patronictl.running;
      close_watch(member, member.patronictl, true);
      relist(member, member.patronictl);
      break;
    case Fault::observe:
    case Fault::relay:
    case Fault::off:
      member.live.settings.mode = pick(2) == 0            ? settings::Mode::hush
                                  : fault == Fault::off   ? settings::Mode::off
                                  : fault == Fault::relay ? settings::Mode::relay
                                                          : settings::Mode::observe;
      step_supervisor(member);
      tell(member);
      break;
    case Fault::hang:
      patroni.hung = patroni.hung || patroni.ready;
      break;
    case Fault::crash:
      restart_patroni(member, patroni.running ? 1h : 0s);
      break;
    case Fault::link_break:
      break_links(member);
      break;
    case Fault::pod_touched:
      store(pod);
      break;
    case Fault::new_timeline:
      member.timeline = 3 - member.timeline;
      break;
    case Fault::absence:
      member.cut_off = member.idle = true;
      break_links(member);
      if (std::exchange(pod.ready, false)) store(pod);
      break;
    case Fault::watches_end:
      end_watches(pick(2) == 0);
      break;
    case Fault::watch_silent:
      // Patroni finds that out at a conflict, and closes its own watch. Keepalive takes longer.
      for (const auto& [id, wire] : member.watches) {
        if (!std::exchange(wire->open, false)) continue;
        tell_later(member, 8s, [id = id](machines::Machine& machine, machines::Turn& turn) {
          machine.mirror.watch_ended(turn, id, false, "timed out");
        });
      }
      member.stock_would_list = true;
      break;
    case Fault::rewind:
      // Often to what the annotation says, which makes a write that changes nothing.
      if (const auto status = model::parse_status(pod.status.value_or(""));
          status && status->xlog_location && pick(3) != 0) {
        member.position = status->xlog_location->offset;
        member.idle = true;
      } else {
        member.position = pick(3);
      }
      break;
    case Fault::status_edited:
      pod.status = test::status_at(pick(9), "edited");
      member.reported.insert({*pod.status, model::without_positions(*pod.status)});
      store(pod);
      break;
    case Fault::pod_replaced:
      restart_patroni(member, 1h);
      kill_spare(member);
      kill_agent(member);
      store(pod, true);
      member.uid = "uid-" + std::to_string(++last_id_);
      member.reported.clear();
      member.port = {.connected = now_};
      store({.name = member.name, .uid = member.uid, .agent = true});
      backup_ = etcd_;
      patroni.cache.clear();
      start_containers(member);
      restart_patroni(member, 0s);
      break;
    case Fault::restore:
      ++tally_["restores"];
      etcd_ = backup_;
      down_until_ = now_ + 500ms;
      end_watches(false);
      break;
    default:
      inject_at_port(fault, member);
  }
}

void World::end_faults() {
  injecting_ = false;
  for (auto& member : members_) {
    member.cut_off = member.patronictl.running = false;
    member.port.supervisor_stalled_until = {};
    member.port.worker_stalled_until = std::min(member.port.worker_stalled_until, now_);
    member.live.settings.pod_refresh.reset();
    member.live.settings.mode = settings::Mode::hush;
    if (auto pod = etcd_.pods.at(member.name); !std::exchange(pod.ready, true)) store(pod);
    start_containers(member);
    close_watch(member, member.patronictl, true);
    tell(member);

    // A Patroni that is only relayed has to come back to the gate by itself.
    auto& port = member.port;
    const bool was_hung = std::exchange(member.patroni.hung, false);
    if (port.state_dir.off) {
      // The mark outlasts a new worker's first half minute.
      member.live.settings.mode = settings::Mode::off;
      step_supervisor(member);
      member.live.settings.mode = settings::Mode::hush;
      step_supervisor(member);
    }
    if (std::exchange(port.distrusts, false) || port.state_dir.untrusted) {
      restart_patroni(member, 4s);
    } else if (!member.patroni.running || port.path == Path::direct) {
      restart_patroni(member, 0s);
    } else if (was_hung || faults_.contains(Fault::watch_silent)) {
      after(port.path != Path::none && faults_.contains(Fault::watch_silent) ? 3s : 0s, [this, &member] {
        close_watch(member, member.patroni, true);
        relist(member, member.patroni);
      });
    }
  }
}

// None of these faults stops the absorbing, and a real change is Patroni's one write.
void World::check_agents_writes(std::uint64_t before) const {
  const std::set harmless{Fault::lists_refused, Fault::lists_slow, Fault::patronictl,
                          Fault::pod_touched,   Fault::stranger,   Fault::supervisor_stall,
                          Fault::new_timeline};
  if (!std::ranges::includes(harmless, faults_)) return;
  ++tally_["stretches that need no write by the agent"];
  promise(tally_["writes by the agent"] == before,
          "Quiet: the agent wrote a pod that Patroni alone would not have");
}

void World::stretch() {
  faults_.clear();
  // Half the stretches keep to the mild faults, of which more is promised.
  const auto kinds = static_cast<std::size_t>(pick(2) == 0   ? Fault::restore
                                              : pick(2) == 0 ? Fault::absence
                                                             : Fault::new_timeline) +
                     1;
  std::vector<Fault> chosen(1 + pick(4));
  for (auto& fault : chosen) faults_.insert(fault = static_cast<Fault>(pick(kinds)));
  backup_ = etcd_;
  kills_ = 0;
  for (auto& member : members_) {
    member.idle = pick(4) == 0;
    member.stock_would_list = false;
    // Only an annotation that has positions can be rewound to.
    if (faults_.contains(Fault::rewind) && pick(4) != 0) member.live.settings.pod_refresh = 1h;
  }

  injecting_ = true;
  const auto agents_writes = tally_["writes by the agent"];
  const auto pace = pick(2) == 0 ? 600U : 3000U;
  for (const auto end = now_ + 12s; now_ < end; run_for(Duration(pick(pace))))
    inject(chosen[pick(chosen.size())], members_[pick(members_.size())]);
  end_faults();

  // Without agents, each annotation would by now hold its Patroni's present status.
  for (auto& member : members_) member.idle = true;
  run_for(15s);
  const auto all_is_true = [this] {
    for (auto& viewer : members_) {
      for (const auto& member : members_) {
        promise(viewer.patroni.cache[member.name].status == truth(member),
                "Truthful: " + viewer.name + " sees of " + member.name +
                    " what it would not see without the agent");
      }
    }
  };
  all_is_true();
  check_agents_writes(agents_writes);

  const auto writes = etcd_.history.size();
  const auto lists = tally_["lists by the agent"];
  for (auto& member : members_) member.position += 1 + pick(2);
  run_for(2500ms);
  all_is_true();
  promise(etcd_.history.size() == writes, "Quiet: a pod was written for a position");
  promise(tally_["lists by the agent"] == lists, "Undemanding: a list was made for a position");
  for (const auto& member : members_)
    promise(!member.machine->absorber.not_hushed(), member.name + " says that it is not hushed");
}

}  // namespace hush::simulation
