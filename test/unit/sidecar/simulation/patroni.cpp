// Patroni as its Kubernetes module behaves, and the promises that are made to it.

#include "base/json.hpp"
#include "model/status.hpp"
#include "sidecar/simulation/world.hpp"

namespace hush::simulation {
namespace {

using machines::Machine;
using machines::Turn;

bool below(const std::string& a, const std::string& b) {
  return std::pair(a.size(), a) < std::pair(b.size(), b);
}

std::uint64_t position_in(const std::string& status) {
  const auto parsed = model::parse_status(status);
  return parsed ? parsed->xlog_location.value_or(Lsn{}).offset : 0;
}

}  // namespace

void World::see(Client& client, const std::string& name, std::optional<Client::Seen> seen,
                const std::string& version) {
  const auto held = client.cache.find(name);
  if (held != client.cache.end() && !below(held->second.version, version)) return;
  if (!seen) {
    client.cache.erase(name);
    return;
  }
  for (const auto& member : members_) {
    if (member.uid != seen->uid || seen->status.empty() ||
        seen->status.find(machines::kProofTag) != std::string::npos)
      continue;
    promise(member.reported.contains(seen->status),
            "Truthful: a status is shown that this pod never reported: " + seen->status);
  }
  // For a moment, an event that was on its way can hide the reply to Patroni's own write.
  const bool own =
      std::ranges::any_of(members_, [&](const auto& m) { return &m.patroni == &client && m.name == name; });
  // The event of a real change can overtake the offer of its positions. check_freshness() bounds the gap.
  const bool awaits_offer =
      faults_.contains(Fault::new_timeline) && seen->status == model::without_positions(seen->status);
  if (client.daemon && !own && !awaits_offer && held != client.cache.end() &&
      only_faults_before(Fault::agent_restart))
    promise(position_in(seen->status) >= position_in(held->second.status),
            "Truthful: a shown position went back");
  client.cache[name] = *std::move(seen);
}

void World::close_watch(Member& member, Client& client, bool by_client) {
  client.ready = false;
  std::exchange(client.wire, std::make_shared<Wire>())->open = false;
  if (client.upstream) client.upstream->open = false;
  if (const auto id = std::exchange(client.watch, 0); id != 0)
    tell(member, [&](Machine& machine, Turn& turn) { machine.feed.watch_over(turn, id, by_client); });
}

void World::relist(Member& member, Client& client) {
  close_watch(member, client, false);
  if (!client.running || client.hung) return;
  if (client.daemon && !connect(member)) {
    after(Duration(100 + pick(300)), client.wire, [this, &member, &client] { relist(member, client); });
    return;
  }
  const auto take = [this, &member, &client, wire = client.wire](std::optional<Listing> listing) {
    if (!wire->open) return;
    if (!listing) {
      after(1s, wire, [this, &member, &client] { relist(member, client); });
      return;
    }
    client.cache.clear();
    for (const auto& pod : listing->pods) {
      const auto version = std::to_string(pod.version.number);
      see(client, pod.name, Client::Seen{version, pod.uid, pod.status.value_or("")}, version);
    }
    client.ready = true;
    after(latency(), wire,
          [this, &member, &client, version = listing->version] { begin_watch(member, client, version); });
  };
  if (client.direct) {
    list(take);
    return;
  }
  const auto id = ++last_id_;
  member.requests[id] = [this, &member, &client, take](const machines::act::Answer& answer) {
    const auto& json = answer.json;
    if (!json) {
      promise(!client.daemon || member.stock_would_list,
              "Undemanding: Patroni needs a list that it would not need alone");
      list(take);
      return;
    }
    const auto parsed = parse_json(*json);
    Listing listing{.version = *model::parse_version(JsonView(parsed)["metadata"]["resourceVersion"].text())};
    for (const JsonView pod : JsonView(parsed)["items"].items()) {
      listing.pods.push_back({.name = pod.name(),
                              .uid = pod["metadata"]["uid"].str(),
                              .version = *model::parse_version(pod["metadata"]["resourceVersion"].text()),
                              .status = pod.annotation("status").str()});
    }
    take(listing);
  };
  tell(member, [&](Machine& machine, Turn& turn) { machine.feed.list_wanted(turn, id, selector()); });
}

void World::begin_watch(Member& member, Client& client, model::ResourceVersion version) {
  bool local = false;
  if (!client.direct) {
    client.watch = ++last_id_;
    tell(member, [&](Machine& machine, Turn&) {
      local = machine.feed.watch_wanted(client.watch, selector(), version);
    });
  }
  if (local) return;
  client.upstream = watch({
      .after = version.number,
      .event =
          [this, &client](const model::Pod& pod, bool removed) {
            const auto number = std::to_string(pod.version.number);
            see(client, pod.name,
                removed ? std::nullopt
                        : std::optional(Client::Seen{number, pod.uid, pod.status.value_or("")}),
                number);
          },
      .ended = [this, &member, &client](bool) { relist(member, client); },
      .opened = [] {},
  });
}

void World::feed(Member& member, Client& client) {
  if (client.watch == 0 || client.hung) return;
  for (auto& line : member.machine->feed.take_events(client.watch)) {
    if (!client.daemon) continue;
    send(client.wire, [this, &client, line = std::move(line)] {
      const auto event = parse_json(line);
      const auto pod = JsonView(event)["object"];
      const auto version = pod["metadata"]["resourceVersion"].str();
      const Client::Seen seen{version, pod["metadata"]["uid"].str(), pod.annotation("status").str()};
      see(client, pod.name(),
          JsonView(event)["type"].text() == "DELETED" ? std::nullopt : std::optional(seen), version);
    });
  }
}

void World::check_absorption(const Member& member, const std::string& status) {
  ++tally_["absorbed"];
  // The agent cannot know of these at once.
  if (!faults_.contains(Fault::status_edited) && !faults_.contains(Fault::restore)) {
    const auto written = model::parse_status(etcd_.pods.at(member.name).status.value_or(""));
    const auto absorbed = model::parse_status(status);
    promise(written && written->shape == absorbed->shape, "Prompt: more than a position was absorbed");
    promise(written->xlog_location <= absorbed->xlog_location, "Truthful: the annotation is ahead");
  }
  if (!only_faults_before(Fault::watches_refused)) return;
  for (const auto& other : members_) {
    const bool blind =
        other.patroni.running && other.patroni.direct && now_ - other.left_gate > 1s &&
        !(other.port.split && faults_.contains(Fault::patronictl));  // one that stays open passes for Patroni
    promise(!blind || !etcd_.pods.at(other.name).ready,
            "Truthful: a position was absorbed that " + other.name + " cannot see");
  }
}

void World::send_status(Member& member) {
  const auto status = truth(member);
  member.reported.insert({status, model::without_positions(status)});
  member.writing = true;
  const auto answered = [this, &member, position = member.position](const std::optional<model::Pod>& pod) {
    member.writing = false;
    if (!pod) return;
    member.last_acknowledged = position;
    member.status_lost = false;
    const auto version = std::to_string(pod->version.number);
    see(member.patroni, pod->name, Client::Seen{version, pod->uid, *pod->status}, version);
  };
  const bool split = member.port.split && member.machine && member.port.worker_socket != 0;
  if (member.patroni.direct && !split) {
    write(member, status, std::nullopt,
          [answered](const machines::WriteOutcome& outcome) { answered(outcome.pod); });
    return;
  }
  const auto id = ++last_id_;
  member.requests[id] = [=, this, &member, life = member.life](const machines::act::Answer& answer) {
    if (const auto& json = answer.json) {
      check_absorption(member, status);
      answered(*model::parse_pod(*json));
      return;
    }
    if (answer.status) ++tally_["patches passed without positions"];
    write(member, answer.status.value_or(status), std::nullopt,
          [=, this, &member](const machines::WriteOutcome& outcome) {
            if (!life->open) return;
            tell(member,
                 [&](Machine& machine, Turn& turn) { machine.absorber.write_ended(turn, id, outcome); });
            answered(outcome.pod);
          });
  };
  const model::PodWrite patch{true, true, model::parse_patch(test::patch_json(status), "ns", "db-0")};
  tell(member, [&](Machine& machine, Turn& turn) { machine.absorber.consider(turn, id, patch); });
}

// What a member was told had been stored three loops ago has to be on show, or soon after. `unknown` will do
// for an absent viewer, and anything for a silent member, or a new worker, whose status was lost with the
// last worker.
void World::check_freshness(Member& viewer) {
  const auto allowed = viewer.cut_off ? 4 : 2;
  const bool viewers_drop_offers = kills_ > 1 || faults_.contains(Fault::observe) ||
                                   faults_.contains(Fault::off) || faults_.contains(Fault::relay);
  for (const auto& member : members_) {
    const auto seen = viewer.patroni.cache.find(member.name);
    const auto position = seen == viewer.patroni.cache.end() ? 0 : position_in(seen->second.status);
    const bool lost = member.status_lost &&
                      (now_ - member.reported_nothing < 2s || now_ - member.started < 4s) &&
                      (viewers_drop_offers || viewer.patroni.direct || viewer.cut_off);
    const bool unknown_to_absent = viewer.cut_off && position == 0;
    const bool stale = position < member.acknowledged.front() && !lost && !unknown_to_absent;
    auto& loops = viewer.stale_loops[member.name];
    loops = stale && only_faults_before(Fault::watches_refused) ? loops + 1 : 0;
    promise(loops <= allowed, "Truthful: " + viewer.name + " shows a stale position for " + member.name);
  }
}

// Somebody who reads the pod from the API server sees no position that is more than two loops old, unless
// that Patroni cannot report, or the API server loses writes.
void World::check_outside_reader(Member& member) {
  for (const auto fault :
       {Fault::writes_refused, Fault::writes_lost, Fault::rewind, Fault::status_edited, Fault::restore}) {
    if (faults_.contains(fault)) return;
  }
  const auto status = model::parse_status(etcd_.pods.at(member.name).status.value_or(""));
  if (!status || (member.status_lost && now_ - member.reported_nothing < 2s)) return;
  ++tally_[status->xlog_location ? "positions read outside" : "bare annotations read outside"];
  promise(!status->xlog_location || status->xlog_location->offset >= member.acknowledged.front(),
          "Truthful: the annotation of " + member.name + " holds a stale position");
}

void World::cycle(Member& member) {
  after(1s, [this, &member] { cycle(member); });
  auto& patroni = member.patroni;
  using Probe = machines::BypassDetector::Probe;
  const auto outcome = !patroni.running                    ? Probe::port_closed
                       : patroni.hung || member.port.split ? Probe::failed
                                                           : Probe::answered;
  tell(member, [&](Machine& machine, Turn& turn) { machine.bypass.probed(turn, outcome); });
  member.acknowledged.push_back(member.last_acknowledged);
  if (member.acknowledged.size() > 3) member.acknowledged.pop_front();
  const bool silent = !patroni.running || patroni.hung || !patroni.ready;
  if (silent) member.reported_nothing = now_;
  check_outside_reader(member);
  if (silent) return;

  check_freshness(member);
  if (!member.idle) member.position += pick(3);
  const auto own = patroni.cache.find(member.name);
  if (!member.writing && (own == patroni.cache.end() || own->second.status != truth(member)))
    send_status(member);
}

}  // namespace hush::simulation
