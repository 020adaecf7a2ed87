// Carries out the machines' actions, as the worker's coroutines do.

#include "base/json.hpp"
#include "sidecar/simulation/world.hpp"

namespace hush::simulation {

namespace act = machines::act;
using machines::Machine;
using machines::Turn;

void World::start_worker(Member& member) {
  auto& port = member.port;
  port.worker_socket = port.orders.worker_gets_port ? port.socket : 0;
  port.heartbeat = {.serving = port.worker_socket != 0, .mode_known_since = now_};
  port.checking_lists = false;
  member.life = std::make_shared<Wire>();
  member.started = member.wake = now_;
  member.machine = std::make_unique<Machine>(test::pod(etcd_.pods.at(member.name)), member.live, now_);
  if (etcd_.pods.at(member.name).status)
    tell(member, [](Machine& machine, Turn& turn) { machine.mirror.follow(turn, selector()); });
  step_supervisor(member);
}

void World::kill_worker(Member& member) {
  if (!member.machine) return;
  ++kills_;
  member.status_lost = true;
  member.machine.reset();
  member.life->open = false;
  break_links(member);
  member.links.clear();
  member.requests.clear();
  for (const auto& [id, wire] : std::exchange(member.watches, {})) wire->open = false;
  member.writing = false;
  member.stock_would_list = true;  // the one case that is left
  member.patronictl.running = false;
  close_watch(member, member.patronictl, false);
  step_supervisor(member);
  cut(member, Path::gate);
}

void World::tell(Member& member, const Event& event) {
  if (!member.machine) return;
  ++tally_["turns"];
  Turn turn{now_};
  if (event) event(*member.machine, turn);
  member.machine->advance(turn);
  if (turn.wake != Instant::max() && (turn.wake < member.wake || member.wake <= now_)) {
    member.wake = turn.wake;
    after(std::chrono::ceil<Duration>(turn.wake - now_), member.life, [this, &member] {
      if (member.wake <= now_) tell(member);
    });
  }
  for (auto& action : turn.actions) {
    carry_out(member, action);
    carry_out_for_peers(member, action);
  }
  feed(member, member.patroni);
  feed(member, member.patronictl);
}

void World::tell_later(Member& member, Duration delay, Event event) {
  after(delay, member.life, [this, &member, event = std::move(event)] { tell(member, event); });
}

void World::carry_out(Member& member, machines::Action& action) {
  const auto report = [this, &member, life = member.life](const Event& event) {
    if (life->open) tell(member, event);
  };
  if (const auto* order = std::get_if<act::ListPods>(&action)) {
    ++tally_["lists by the agent"];
    list([report, id = order->list](std::optional<Listing> listing) {
      report([&](Machine& machine, Turn& turn) {
        listing ? machine.mirror.listed(turn, id, listing->pods, listing->version)
                : machine.mirror.list_failed(turn, id, "429");
      });
    });
  } else if (const auto* open = std::get_if<act::OpenWatch>(&action)) {
    const auto id = open->watch;
    member.watches[id] = watch({
        .after = open->after.number,
        .event =
            [=](const model::Pod& pod, bool removed) {
              report([&](Machine& machine, Turn&) { machine.mirror.watch_event(id, pod, removed); });
            },
        .ended =
            [=](bool expired) {
              report([&](Machine& machine, Turn& turn) {
                machine.mirror.watch_ended(turn, id, expired, "ended");
              });
            },
        .opened =
            [=] { report([&](Machine& machine, Turn& turn) { machine.mirror.watch_opened(turn, id); }); },
    });
  } else if (const auto* close = std::get_if<act::CloseWatch>(&action)) {
    member.watches.extract(close->watch).mapped()->open = false;
  } else if (const auto* read = std::get_if<act::ReadPod>(&action)) {
    after(latency(), member.life, [this, &member, name = read->name] {
      tell_later(member, latency(), [pod = test::pod(etcd_.pods.at(name))](Machine& machine, Turn& turn) {
        machine.mirror.pod_read(turn, pod);
      });
    });
  } else if (const auto* own = std::get_if<act::WriteStatus>(&action)) {
    write(member, own->status, own->precondition, [report](const machines::WriteOutcome& outcome) {
      report([&](Machine& machine, Turn& turn) {
        machine.absorber.write_ended(turn, machines::kOwnWrite, outcome);
      });
    });
  } else if (auto* answer = std::get_if<act::Answer>(&action)) {
    after(0ms, member.life,
          [then = member.requests.extract(answer->request).mapped(), answer = *answer] { then(answer); });
  } else if (const auto* end = std::get_if<act::EndWatch>(&action)) {
    for (auto* client : {&member.patroni, &member.patronictl}) {
      if (client->watch != end->watch) continue;
      promise(!client->daemon || member.stock_would_list,
              "Undemanding: Patroni's watch was ended for no cause of its own");
      send(client->wire, [this, &member, client] { relist(member, *client); });
    }
  } else if (const auto* question = std::get_if<act::AskPatroni>(&action)) {
    ++tally_["questions to Patroni"];
    tell_later(member, 200ms, [&member, value = question->value](Machine& machine, Turn& turn) {
      const auto status = parse_json(member.patroni.cache[member.name].status);
      const bool answers = member.patroni.running && !member.patroni.hung && !member.port.split;
      machine.bypass.proof(
          turn, answers ? std::optional(JsonView(status)["tags"][machines::kProofTag].text() == value)
                        : std::nullopt);
    });
  }
}

void World::carry_out_for_peers(Member& member, machines::Action& action) {
  const auto link_to_here = [&](machines::Id sender,
                                const std::function<void(Member&, machines::Id, Link&)>& use) {
    for (auto& from : members_) {
      for (auto& [id, link] : from.links) {
        if (link.wire && link.sender == sender) use(from, id, link);
      }
    }
  };
  if (const auto* order = std::get_if<act::DialLink>(&action)) {
    member.links[order->link].key = order->advert.fingerprint;
    after(latency(), member.life, [this, &member, id = order->link] { dial(member, id); });
  } else if (const auto* drop = std::get_if<act::DropLink>(&action)) {
    hang_up(member, drop->link);
    member.links.erase(drop->link);
  } else if (const auto* out = std::get_if<act::SendUpdate>(&action)) {
    const auto& link = member.links.at(out->link);
    if (!link.wire) return;
    send(link.wire, [this, link, update = out->update] {
      link.to->latest_update[link.sender] = update;
      tell(*link.to, [&](Machine& machine, Turn&) { machine.receiver.received(link.sender, update); });
    });
  } else if (const auto* admit = std::get_if<act::Admit>(&action)) {
    tell_later(member, 0ms, [&member, sender = admit->sender](Machine& machine, Turn&) {
      if (member.latest_update.contains(sender))
        machine.receiver.received(sender, member.latest_update.at(sender));
    });
  } else if (const auto* verdict = std::get_if<act::SendVerdict>(&action)) {
    link_to_here(verdict->sender, [&](Member& from, machines::Id id, Link& link) {
      send(link.wire, [this, &from, id, said = *verdict] {
        tell(from, [&](Machine& machine, Turn& turn) {
          machine.links.answered(turn, id, said.sequence, said.verdict);
        });
      });
    });
  } else if (const auto* dismiss = std::get_if<act::Dismiss>(&action)) {
    link_to_here(dismiss->sender, [&](Member& from, machines::Id id, Link&) { hang_up(from, id); });
  }
}

void World::dial(Member& member, machines::Id id) {
  const auto found = member.links.find(id);
  if (found == member.links.end() || found->second.wire) return;
  auto& link = found->second;
  for (auto& other : members_) {
    if ("key-" + other.uid != link.key || !other.machine || other.cut_off || member.cut_off) continue;
    if (now_ < std::max(member.port.worker_stalled_until, other.port.worker_stalled_until) + 200ms) continue;
    link = {&other, link.key, std::make_shared<Wire>(), ++last_id_};
    tell(other, [&](Machine& machine, Turn& turn) {
      machine.receiver.connected(turn, link.sender, "key-" + member.uid);
    });
    tell(member, [&](Machine& machine, Turn& turn) { machine.links.connected(turn, id); });
    return;
  }
  after(300ms, member.life, [this, &member, id] { dial(member, id); });
}

void World::hang_up(Member& from, machines::Id id) {
  auto& link = from.links.at(id);
  if (!link.wire) return;
  std::exchange(link.wire, nullptr)->open = false;
  tell_later(*link.to, 0ms,
             [sender = link.sender](Machine& machine, Turn&) { machine.receiver.closed(sender); });
  tell_later(from, latency(),
             [id](Machine& machine, Turn& turn) { machine.links.disconnected(turn, id, "reset"); });
  after(200ms, from.life, [this, &from, id] { dial(from, id); });
}

void World::break_links(Member& member) {
  for (auto& from : members_) {
    for (auto& [id, link] : from.links) {
      if (&from == &member || link.to == &member) hang_up(from, id);
    }
  }
}

}  // namespace hush::simulation
