#include "sidecar/simulation/world.hpp"

#include <algorithm>
#include <functional>

#include "sidecar/rules/status.hpp"
#include "support/pods.hpp"

namespace hush::simulation {
namespace {

void promise(bool kept, const char* what) {
  if (!kept) throw std::logic_error(what);
}

}  // namespace

World::World(unsigned seed, std::size_t size, Tally& tally) : random_(seed), tally_(tally), members_(size) {
  for (auto& member : members_) {
    member.name = "db-" + std::to_string(index(member));
    member.links.resize(size);
    store(member, std::nullopt, member.name);
  }
  for (auto& member : members_) restart_agent(member);
}

std::string World::truth(const Member& member) {
  return test::status_at(member.position, "replica", member.timeline);
}

std::string World::shown(const Member& viewer, const Member& member) {
  const auto* pod = viewer.mirror.find(member.name);
  return pod != nullptr ? std::string(viewer.mirror.shown_status(*pod)) : "";
}

// The API server

void World::store(Member& member, const std::optional<std::string>& status, const std::string& uid) {
  member.stored = test::pod({member.name, ++version_, status, uid});
  for (auto& watcher : members_) watcher.watch.push_back({false, member.stored});
}

void World::list_upstream(Member& member) {
  std::vector<rules::Pod> pods(members_.size());
  std::ranges::transform(members_, pods.begin(), &Member::stored);
  member.mirror.replace(std::move(pods), {version_});
  member.watch.clear();
}

void World::take_event(Member& member) {
  if (member.watch.empty()) return;
  auto event = std::move(member.watch.front());
  member.watch.pop_front();
  event.removal ? member.mirror.remove(event.pod) : member.mirror.update(std::move(event.pod));
}

// Patroni and its gate

void World::relist(Member& member) {
  if (!member.request || member.request->stage == Request::Stage::offered)
    member.believed = shown(member, member);
}

void World::cycle(Member& member) {
  auto status = truth(member);
  if (member.request || status == member.believed) return;
  member.reported.insert(status);

  const auto& pod = *member.mirror.find(member.name);
  const rules::PodWrite write{true, true, rules::parse_patch(test::patch_json(status), "ns", "db-0")};
  const bool candidate = !rules::why_no_candidate(write, pod, member.mirror.shown_status(pod));
  if (candidate) send(member, {.status = status, .annotation = *pod.status});
  member.request = {candidate ? Request::Stage::offered : Request::Stage::passed, std::move(status)};
}

void World::advance_request(Member& member, bool patient) {
  if (!member.request) return;
  auto& request = *member.request;
  if (request.stage == Request::Stage::passed) {
    ++tally_.passed;
    if (member.stored.status == request.status) {
      ++tally_.writes_that_changed_nothing;
    } else {
      store(member, request.status, member.stored.uid);
    }
    request = {Request::Stage::applied, request.status, member.stored};
    return;
  }
  if (request.stage == Request::Stage::applied) {
    member.mirror.merge(*request.reply);
    member.believed = request.status;
    end_write(member, request.reply->version);
    return;
  }

  const bool confirmed = std::ranges::all_of(members_, [&](const Member& other) {
    const auto* pod = member.mirror.find(other.name);
    const auto& link = member.links[index(other)];
    return &other == &member || pod == nullptr || !pod->is_member() ||
           link.confirmed == member.latest.sequence;
  });
  if (!confirmed) {
    if (!patient) request.stage = Request::Stage::passed;
    return;
  }
  const auto written = rules::parse_status(member.stored.status.value_or(""));
  const auto absorbed = rules::parse_status(request.status);
  promise(written && written->timeline == absorbed->timeline, "Prompt: more than a position was absorbed");
  promise(written->xlog_location <= absorbed->xlog_location, "the annotation is no longer a lower bound");
  ++tally_.absorbed;
  member.mirror.lay(*member.mirror.find(member.name), request.status);
  member.request.reset();
}

void World::end_write(Member& member, rules::ResourceVersion version) {
  member.mirror.lift(member.name);
  if (member.latest.status) send(member, {.from = version});
  member.request.reset();
}

// Whether or not it was applied.
void World::lose_request(Member& member) {
  if (!member.request || member.request->stage == Request::Stage::offered) return;
  list_upstream(member);
  end_write(member, {});
}

// The peer exchange

void World::send(Member& member, Update update) {
  update.sequence = member.latest.sequence + 1;
  update.uid = member.stored.uid;
  member.latest = std::move(update);
  for (auto& link : member.links) {
    if (link.up) link.in_flight.push_back(member.latest);
  }
}

void World::carry(Member& from, Member& to) {
  if (&from == &to) return;
  auto& link = from.links[index(to)];
  if (!link.up) {
    link = {.up = true, .in_flight = {from.latest}};
    return;
  }
  if (!link.in_flight.empty()) {
    link.received = link.in_flight.front();
    link.in_flight.pop_front();
    link.applied = false;
  }
  const auto* pod = to.mirror.find(from.name);
  if (!link.received || link.applied || pod == nullptr || pod->uid != link.received->uid) return;
  const auto& update = *link.received;
  if (!update.status) {
    to.mirror.lift(from.name, update.from);
  } else if (pod->status == update.annotation) {
    to.mirror.lay(*pod, *update.status);
    promise(shown(to, from) == *update.status, "Truthful: a peer confirmed what it does not show");
  } else {
    return;
  }
  link.applied = true;
  link.confirmed = update.sequence;
}

void World::break_link(Member& from, Member& to) {
  from.links[index(to)] = {};
}

void World::restart_agent(Member& member) {
  for (auto& other : members_) {
    break_link(member, other);
    break_link(other, member);
  }
  member.mirror = {};
  member.request.reset();
  list_upstream(member);
  send(member, {});
  relist(member);
}

void World::recreate_pod(Member& member) {
  auto removed = member.stored;
  removed.version = {++version_};
  for (auto& watcher : members_) watcher.watch.push_back({true, removed});
  store(member, std::nullopt, "uid-" + std::to_string(version_));
  member.reported.clear();
  restart_agent(member);
}

// Driving it

void World::check_only_reported_statuses_are_shown(const Member& viewer) const {
  for (const auto& member : members_) {
    const auto* pod = viewer.mirror.find(member.name);
    if (pod == nullptr || pod->uid != member.stored.uid || !viewer.mirror.overlaid(member.name)) continue;
    promise(member.reported.contains(shown(viewer, member)),
            "Truthful: a status is shown that this pod never reported");
  }
}

void World::step() {
  ++tally_.steps;
  auto& member = members_[pick(members_.size())];
  auto& other = members_[pick(members_.size())];
  // Positions and timelines come from a small range, so that old statuses come round again.
  const std::pair<std::size_t, std::function<void()>> happenings[] = {
      {300, [&] { carry(other, member); }},
      {150, [&] { take_event(member); }},
      {150, [&] { advance_request(member, pick(10) != 0); }},
      {120, [&] { cycle(member); }},
      {100, [&] { relist(member); }},
      {100, [&] { member.position += pick(3); }},
      {25, [&] { member.position = pick(3); }},
      {15, [&] { member.timeline = 3 - member.timeline; }},
      {10, [&] { break_link(other, member); }},
      {10, [&] { list_upstream(member); }},
      {8, [&] { lose_request(member); }},
      {6,
       [&] { store(member, member.stored.status, member.stored.uid); }},  // someone edits the rest of the pod
      {4, [&] { restart_agent(member); }},
      {2, [&] { recreate_pod(member); }},
  };
  auto roll = pick(1000);
  for (const auto& [weight, happen] : happenings) {
    if (roll < weight) {
      happen();
      break;
    }
    roll -= weight;
  }
  check_only_reported_statuses_are_shown(member);
}

void World::run_to_rest() {
  const auto deliver = [&] {
    for (auto& member : members_) {
      while (!member.watch.empty()) take_event(member);
      for (auto& from : members_) {
        do {
          carry(from, member);
        } while (!from.links[index(member)].in_flight.empty());
      }
    }
  };
  for (auto& member : members_) {
    while (member.request) {
      deliver();
      advance_request(member, false);
    }
  }
  deliver();
}

void World::settle() {
  run_to_rest();
  for (auto& member : members_) {
    relist(member);
    cycle(member);
  }
  run_to_rest();
  // Without agents, each annotation would now hold its Patroni's present status.
  for (const auto& viewer : members_) {
    for (const auto& member : members_) {
      promise(shown(viewer, member) == truth(member),
              "Truthful: a Patroni sees what it would not see without the agent");
    }
  }
}

void World::expect_quiet() {
  const auto version = version_;
  for (auto& member : members_) member.position += 1 + pick(2);
  settle();
  promise(version_ == version, "Quiet: a pod was written for a position");
}

}  // namespace hush::simulation
