#pragma once

#include <deque>
#include <random>
#include <set>
#include <stdexcept>
#include <vector>

#include "sidecar/rules/absorb.hpp"
#include "sidecar/rules/members.hpp"

namespace hush::simulation {

struct Tally {
  std::uint64_t steps = 0;
  std::uint64_t absorbed = 0;
  std::uint64_t passed = 0;
  std::uint64_t writes_that_changed_nothing = 0;
};

// A cluster in which the absorb rule, the parsers and the mirror's content are the real ones, and everything
// that takes time is a step chosen at random. A broken promise throws std::logic_error.
class World {
 public:
  World(unsigned seed, std::size_t size, Tally& tally);

  // One thing happens, or goes wrong.
  void step();

  // Lets all that is under way finish. Every Patroni must then see what it would see without agents.
  void settle();

  // Moves only positions, in a settled cluster. No pod may be written.
  void expect_quiet();

 private:
  // What one agent tells another. Without a status it is a withdrawal.
  struct Update {
    std::uint64_t sequence = 0;
    std::string uid;
    std::optional<std::string> status;
    std::string annotation;
    rules::ResourceVersion from;
  };

  // One TCP connection: it keeps its order, but links and watches overtake each other freely.
  struct Link {
    bool up = false;
    std::deque<Update> in_flight;
    std::optional<Update> received;
    bool applied = false;
    std::uint64_t confirmed = 0;
  };

  // A patch of Patroni's that has no answer yet.
  struct Request {
    enum class Stage { offered, passed, applied };
    Stage stage;
    std::string status;
    std::optional<rules::Pod> reply;
  };

  struct Event {
    bool removal;
    rules::Pod pod;
  };

  struct Member {
    std::string name;
    rules::Pod stored;  // in the API server

    std::uint64_t position = 0;  // PostgreSQL's
    int timeline = 1;
    std::string believed;            // Patroni's cached copy of its own status
    std::set<std::string> reported;  // all that it has sent from this pod

    rules::Members mirror;
    std::deque<Event> watch;
    Update latest;
    std::vector<Link> links;
    std::optional<Request> request;
  };

  std::size_t pick(std::size_t count) { return random_() % count; }
  std::size_t index(const Member& member) const {
    return static_cast<std::size_t>(&member - members_.data());
  }
  static std::string truth(const Member& member);
  static std::string shown(const Member& viewer, const Member& member);

  void store(Member& member, const std::optional<std::string>& status, const std::string& uid);
  void list_upstream(Member& member);
  static void take_event(Member& member);
  static void relist(Member& member);

  void cycle(Member& member);
  void advance_request(Member& member, bool patient);
  void end_write(Member& member, rules::ResourceVersion version);
  void lose_request(Member& member);

  static void send(Member& member, Update update);
  void carry(Member& from, Member& to);
  void break_link(Member& from, Member& to);
  void restart_agent(Member& member);
  void recreate_pod(Member& member);

  void run_to_rest();
  void check_only_reported_statuses_are_shown(const Member& viewer) const;

  std::mt19937 random_;
  Tally& tally_;
  std::vector<Member> members_;
  std::uint64_t version_ = 0;
};

}  // namespace hush::simulation
