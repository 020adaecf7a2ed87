// The supervisor and the spare, each with the product's hand-over machine, and the way that Patroni's
// connections take.

#include "sidecar/simulation/world.hpp"

namespace hush::simulation {

using machines::Handover;

constexpr Duration kSilence = 1s;

void World::start_containers(Member& member) {
  auto& port = member.port;
  if (!port.spare) port.spare.emplace(Handover::Role::spare, Handover::Memory());
  step_spare(member);
  if (!port.supervisor) port.supervisor.emplace(Handover::Role::supervisor, port.state_dir);
  step_supervisor(member);
  if (!member.machine) start_worker(member);
}

void World::kill_agent(Member& member) {
  member.port.supervisor.reset();
  member.port.supervisor_stalled_until = member.port.worker_stalled_until = member.port.worker_pulse = {};
  if (!member.port.spare) member.port.socket = 0;
  step_spare(member);
  kill_worker(member);
  cut(member, Path::agent_relay);
}

void World::kill_spare(Member& member) {
  member.port.spare.reset();
  cut(member, Path::spare_relay);
}

void World::restart_patroni(Member& member, Duration pause) {
  auto& patroni = member.patroni;
  patroni.running = patroni.hung = member.port.met_api_server = member.port.split = false;
  member.port.path = Path::none;
  close_watch(member, patroni, true);
  after(pause, patroni.wire, [this, &member] {
    member.patroni.running = true;
    relist(member, member.patroni);
  });
}

void World::cut(Member& member, Path path) {
  if (member.port.path != path) return;
  member.port.path = Path::none;
  member.port.connected = now_;
  relist(member, member.patroni);
}

// Returns whether Patroni has a path now.
bool World::connect(Member& member) {
  auto& port = member.port;
  if (port.path != Path::none) return true;
  const bool agent_accepts = port.supervisor && !(port.spare && port.agent_silent);
  if (port.socket == 0) {
    port.path = Path::direct;
  } else if (agent_accepts && port.orders.accept) {
    port.path = Path::agent_relay;
  } else if (agent_accepts && member.machine && port.worker_socket == port.socket) {
    promise(!port.met_api_server || !port.state_dir.untrusted,
            "Harmless: a Patroni that had got past the gate was sent to it again");
    ++(port.distrusts ? port.heartbeat.rejections : tally_["connections to the gate"]);
    if (!port.distrusts) port.path = Path::gate;
  } else if (port.spare && port.spare_orders.accept) {
    port.path = Path::spare_relay;
  }
  member.patroni.direct = port.path != Path::gate;
  member.left_gate = now_;
  port.met_api_server =
      port.met_api_server || (port.distrusts && port.path != Path::none && port.supervisor &&
                              port.supervisor->state() == Handover::State::aside);
  const bool connected = port.path != Path::none;
  after(0ms, [this, &member] { step_supervisor(member); });
  return connected;
}

void World::check_lists(Member& member) {
  if (!member.machine || std::exchange(member.port.checking_lists, true)) return;
  list([this, &member, life = member.life](const std::optional<Listing>& listing) {
    if (!life->open) return;
    if (listing) member.port.heartbeat.listed_until = now_ + 2s;
    after(500ms, life, [&member] { member.port.checking_lists = false; });
    step_supervisor(member);
  });
}

void World::step_supervisor(Member& member) {
  auto& port = member.port;
  if (!port.supervisor || now_ < port.supervisor_stalled_until) return;
  port.pause.heard(now_, kSilence);
  port.agent_silent = false;
  Handover::Facts facts{.relay_in_use = port.path == Path::agent_relay,
                        .relay_wants_lists = port.path == Path::agent_relay,
                        .has_fallback = true,
                        .ca_installed = true};
  if (port.spare) {
    const bool relays = port.path == Path::spare_relay;
    facts.sibling = {.patroni_connected = relays, .wants_lists = relays};
  }
  if (member.machine) {
    facts.worker_port = port.worker_socket;
    facts.worker = port.heartbeat;
    facts.worker.mode = member.live.settings.mode;
    facts.worker.patroni_connected = port.path == Path::gate;
    facts.worker.patroni_reported = member.machine->mirror.self().status.has_value();
    facts.worker.patroni_stopped = member.machine->bypass.stopped();
  }
  const auto before = port.supervisor->state();
  do {
    machines::Turn turn{now_};
    facts.port = port.socket;
    port.orders = port.supervisor->step(turn, facts);
    if (port.orders.port == Handover::Orders::Port::close) port.socket = 0;
    if (port.orders.port == Handover::Orders::Port::open && port.socket == 0) port.socket = ++last_id_;
  } while (facts.port != port.socket);
  port.state_dir = port.supervisor->memory();
  if (port.supervisor->state() == Handover::State::aside && before != Handover::State::aside) {
    ++tally_["steps aside"];
    promise(port.path != Path::gate, "Harmless: the gate stepped aside for a stranger");
  }
  if (port.socket == 0 && facts.port == 0 && before == Handover::State::serving) ++tally_["ports closed"];

  auto& live = member.live;
  const auto told = std::tuple(live.relayed, live.in_path, live.untrusted);
  live.relayed = port.path == Path::agent_relay || port.path == Path::spare_relay;
  live.in_path = port.socket != 0 || live.relayed || (member.machine && port.worker_socket != 0);
  live.untrusted = port.orders.untrusted;
  if (told != std::tuple(live.relayed, live.in_path, live.untrusted)) tell(member);

  if (port.orders.wants_lists) check_lists(member);
  if (port.orders.replace_worker) {
    ++tally_["workers replaced"];
    promise(port.path != Path::gate || now_ < port.heartbeat.listed_until,
            "Harmless: a worker that carried Patroni's connections was ended without a check of the lists");
    kill_worker(member);
    start_worker(member);
  } else if (port.orders.hand_over && now_ < port.orders.listed_until && port.path == Path::agent_relay) {
    ++tally_["hand-overs"];
    cut(member, Path::agent_relay);
  }
}

void World::step_spare(Member& member) {
  auto& port = member.port;
  if (!port.spare) return;
  Handover::Facts facts{
      .port = port.socket, .relay_in_use = port.path == Path::spare_relay, .marked_off = port.state_dir.off};
  if (port.supervisor && !port.agent_silent) {
    facts.sibling = {.has_port = port.socket != 0,
                     .hand_over = port.orders.hand_over,
                     .listed_until = port.orders.listed_until};
  }
  machines::Turn turn{now_};
  const auto& orders = port.spare_orders = port.spare->step(turn, facts);
  if (orders.port == Handover::Orders::Port::open && port.socket == 0) port.socket = ++last_id_;
  if (orders.hand_over && now_ < orders.listed_until && port.path == Path::spare_relay) {
    ++tally_["hand-overs"];
    cut(member, Path::spare_relay);
  }
}

// As the spare does.
void World::watch_agent(Member& member) {
  using State = machines::PauseDetector::State;
  auto& port = member.port;
  if (member.machine && port.worker_socket != 0 && !member.live.relayed && now_ >= port.worker_stalled_until)
    port.worker_pulse = now_ + kSilence;
  if (!port.spare || !port.supervisor) return;
  machines::Turn turn{now_};
  const auto state = port.pause.check(turn, port.worker_pulse);
  port.agent_silent = state >= State::silent;
  step_spare(member);
  if (state != State::paused) return;
  if (port.path == Path::gate) {
    promise(now_ < port.worker_stalled_until + 1s, "Harmless: the spare cut connections that worked");
    ++tally_["pauses"];
  }
  cut(member, Path::gate);
  cut(member, Path::agent_relay);
}

void World::inject_at_port(Fault fault, Member& member) {
  auto& port = member.port;
  switch (fault) {
    case Fault::distrust:
      port.distrusts = pick(3) != 0;
      restart_patroni(member, Duration(pick(4000)));
      break;
    case Fault::stranger:
      if (port.path == Path::gate) port.heartbeat.rejections += 1 + pick(5);
      break;
    case Fault::worker_fault:
      if (port.path == Path::gate) port.heartbeat.health = machines::Health::faulty;
      break;
    case Fault::pause:
    case Fault::supervisor_stall:
      if (!port.supervisor || port.path != Path::gate || now_ < port.supervisor_stalled_until) break;
      port.supervisor_stalled_until = now_ + Duration(pick(4000));
      if (fault == Fault::supervisor_stall) break;
      port.worker_stalled_until = port.supervisor_stalled_until;
      break_links(member);  // its machines run on here, but no peer may hear of them
      break;
    case Fault::worker_crash:
      if (!member.machine) break;
      port.supervisor_stalled_until = port.worker_stalled_until = {};
      kill_worker(member);
      after(Duration(pick(2000)), [this, &member] {
        if (member.port.supervisor && !member.machine) start_worker(member);
      });
      break;
    case Fault::agent_restart:
    case Fault::fallback:
    case Fault::split:
      if (fault != Fault::agent_restart) kill_spare(member);
      kill_agent(member);
      port.split = port.path == Path::direct && (port.split || fault == Fault::split);
      if (pick(3) == 0) break;
      start_containers(member);
      if (fault != Fault::agent_restart) inject(Fault::patronictl, member);
      if (port.split)
        after(3s, member.life, [this, &member] {
          if (member.patronictl.running) inject(Fault::patronictl, member);
        });
      break;
    default:  // the API server sees to these
      break;
  }
  step_supervisor(member);
}

void World::tick(Member& member) {
  after(100ms, [this, &member] { tick(member); });
  step_supervisor(member);
  watch_agent(member);
  step_spare(member);

  auto& port = member.port;
  const bool works =
      port.path != Path::none && (port.path != Path::gate || now_ >= port.worker_stalled_until);
  if (works || !member.patroni.running || member.patroni.hung) port.connected = now_;
  promise(now_ - port.connected < 3s, "Harmless: Patroni had no way to the API server for its retry_timeout");
  if (!member.machine) return;
  const bool said_off = member.machine->bypass.why_not_showing() == machines::Reason::off;
  promise(!said_off || (port.socket == 0 && (port.path == Path::none || port.path == Path::direct)),
          "the mode off is reported as done while Patroni is still proxied");
}

}  // namespace hush::simulation
