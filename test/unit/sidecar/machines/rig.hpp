#pragma once

#include <functional>
#include <set>

#include <gmock/gmock.h>

#include "sidecar/machines/machine.hpp"
#include "support/pods.hpp"

namespace hush::machines {

// The machines of db-0, which has one peer, db-1. Both have written position 1. It starts out hushed, with
// Patroni watching, and loop_wait is 2 s.
class Rig : public testing::Test {
 protected:
  static constexpr Id kPatroni = 1;  // its watch
  static constexpr Id kLink = 1;     // to db-1, and from it
  using Event = std::function<void(Turn&)>;

  Rig() {
    machine.emplace(test::pod({.uid = "db-0"}), live, now);
    tell([&](Turn& turn) { machine->feed.list_wanted(turn, 1, selector); });
    own.status.reset();
    answer_list();
    tell([&](Turn&) { machine->feed.watch_wanted(kPatroni, selector, {version}); });
    patch(1);
    applied(1);
    tell([&](Turn& turn) { machine->links.connected(turn, kLink); });
    confirm();
    events();
    asked.clear();
  }

  void tell(const Event& event = nullptr) {
    Turn turn{now};
    if (event) event(turn);
    machine->advance(turn);
    wake = turn.wake;
    for (auto& action : turn.actions) {
      if (const auto* update = std::get_if<act::SendUpdate>(&action)) sent = update->update;
      if (const auto* said = std::get_if<act::SendVerdict>(&action)) verdict = said->verdict;
      if (const auto* line = std::get_if<act::Log>(&action)) logged += line->message + "\n";
      asked.push_back(std::move(action));
    }
  }

  // Only the turns that the machines have asked for are given.
  void wait(Duration length) {
    for (const auto end = now + length; (now = std::min(wake, end)) == wake;) tell();
  }

  // Takes the actions of one kind that have been asked for.
  template <class Act>
  std::vector<Act> take() {
    std::vector<Act> found;
    std::erase_if(asked, [&](const Action& action) {
      if (const auto* wanted = std::get_if<Act>(&action)) found.push_back(*wanted);
      return std::holds_alternative<Act>(action);
    });
    return found;
  }
  template <class Act>
  Act the() {
    const auto found = take<Act>();
    if (found.size() != 1)
      throw std::logic_error("that was asked for " + std::to_string(found.size()) + " times");
    return found[0];
  }

  // The API server.
  Pod store(test::PodSpec& pod) {
    pod.version = ++version;
    return test::pod(pod);
  }
  void announce(test::PodSpec& pod) {
    tell([&](Turn&) { machine->mirror.watch_event(watch, store(pod), false); });
  }
  void open_watch() {
    watch = the<act::OpenWatch>().watch;
    tell([&](Turn& turn) { machine->mirror.watch_opened(turn, watch); });
  }
  void answer_list() {
    const auto list = the<act::ListPods>().list;
    tell([&](Turn& turn) {
      machine->mirror.listed(turn, list, {test::pod(own), test::pod(peer)}, {version});
    });
    open_watch();
  }
  void refuse_list() {
    const auto list = the<act::ListPods>().list;
    tell([&](Turn& turn) { machine->mirror.list_failed(turn, list, "429"); });
  }
  void end_watch(bool expired = false) {
    tell([&](Turn& turn) { machine->mirror.watch_ended(turn, watch, expired, "cut"); });
  }
  void applied(std::uint64_t position, std::optional<Id> write = std::nullopt) {
    if (std::exchange(own.status, test::status_at(position)) != test::status_at(position)) store(own);
    ended({test::pod(own)}, write);
  }
  // The agent's own write is applied, and the peer confirms what follows from it.
  std::string apply_own_write() {
    own.status = the<act::WriteStatus>().status;
    ended({store(own)}, kOwnWrite);
    confirm();
    return *own.status;
  }
  // The steady state, with no position in the annotation.
  void settle() {
    wait(3s);
    apply_own_write();
  }
  void ended(WriteOutcome outcome, std::optional<Id> write = std::nullopt) {
    tell([&](Turn& turn) { machine->absorber.write_ended(turn, write.value_or(request), outcome); });
  }

  // Patroni, and a patronictl that comes and goes.
  void patch(std::uint64_t position, int timeline = 1) {
    take<act::Answer>();
    const PodWrite write{
        true, true,
        model::parse_patch(test::patch_json(test::status_at(position, "replica", timeline)), "ns", "db-0")};
    tell([&](Turn& turn) { machine->absorber.consider(turn, ++request, write); });
  }
  std::string fate() {
    const auto answers = take<act::Answer>();
    return answers.empty() ? "waiting" : answers.back().json ? "absorbed" : "passed";
  }
  // The patch that was just passed is applied, as the gate has sent it.
  std::string apply_stripped() {
    own.status = the<act::Answer>().status.value();
    ended({store(own)});
    return *own.status;
  }
  std::string absorb(std::uint64_t position) {
    patch(position);
    confirm();
    return fate();
  }
  std::string events() {
    std::string all;
    for (const auto& line : machine->feed.take_events(kPatroni)) all += line;
    return all;
  }
  void close_watch(Id id) {
    tell([&](Turn& turn) { machine->feed.watch_over(turn, id, true); });
  }
  void patronictl() {
    tell([&](Turn& turn) { machine->feed.list_wanted(turn, 99, selector); });
    tell([&](Turn&) { machine->feed.watch_wanted(99, selector, machine->mirror.version()); });
    close_watch(99);
    take<act::Answer>();
  }
  void probed(BypassDetector::Probe outcome = BypassDetector::Probe::answered) {
    tell([&](Turn& turn) { machine->bypass.probed(turn, outcome); });
  }

  // The peer.
  void confirm(Verdict answer = Verdict::confirmed) {
    tell([&](Turn& turn) { machine->links.answered(turn, kLink, sent.sequence, answer); });
  }
  void hear(StatusUpdate content, Id link = kLink, const std::string& key = "key-db-1") {
    if (inbound.insert(link).second) tell([&](Turn& turn) { machine->receiver.connected(turn, link, key); });
    tell([&](Turn&) { machine->receiver.received(link, {++request, "db-1", content}); });
  }
  static StatusUpdate offer(std::uint64_t position, std::uint64_t over = 1) {
    return {test::status_at(position), hash_of(test::status_at(over))};
  }
  void lose_peer() {
    tell([&](Turn& turn) { machine->links.disconnected(turn, kLink, "refused"); });
  }

  std::string shown(std::string_view name) const {
    const auto& members = machine->mirror.members();
    return std::string(members.shown_status(*members.find(name)));
  }
  std::string state() const {
    const auto& obstacle = machine->absorber.not_hushed();
    return std::string(obstacle ? name(obstacle->reason) : "hushed");
  }

  Labels selector{{"cluster-name", "db"}};
  Live live{.timing = {.loop_wait = 2s, .known = true}};
  Instant now{1h};
  Instant wake;
  std::optional<Machine> machine;
  std::uint64_t version = 100;
  test::PodSpec own{.version = 90, .uid = "db-0", .agent = true};
  test::PodSpec peer{
      .name = "db-1", .version = 91, .status = test::status_at(1), .uid = "db-1", .agent = true};
  Id watch = 0;
  Id request = 100;
  std::set<Id> inbound;  // links that have connected
  std::vector<Action> asked;
  Update sent;
  std::optional<Verdict> verdict;
  std::string logged;
};

}  // namespace hush::machines
