#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "sidecar/machines/handover.hpp"
#include "sidecar/machines/machine.hpp"
#include "sidecar/machines/pause_detector.hpp"
#include "support/pods.hpp"

namespace hush::simulation {

enum class Fault {
  // With these, no Patroni may see a position go back.
  lists_refused,
  lists_slow,
  patronictl,
  observe,
  hang,
  crash,
  link_break,
  pod_touched,
  stranger,          // whose handshakes with the gate fail
  supervisor_stall,  // on a slow disk, say, while the worker goes on
  new_timeline,
  // With these too, none may see a stale position for long.
  agent_restart,  // with a spare, which relays meanwhile
  fallback,       // without one, so that Patroni stays with the real address
  split,  // as fallback, but Patroni's writes return to the gate, and its REST API is closed to the agent
  worker_crash,
  worker_fault,  // which it survives
  pause,         // of the agent's container
  relay,
  distrust,  // Patroni restarts with a CA file of its own
  off,
  absence,
  // With these, all must be true again once they are over.
  watches_refused,
  watches_end,
  watch_silent,
  writes_refused,
  writes_lost,
  rewind,
  status_edited,
  pod_replaced,
  restore,
};

// What has happened, by name.
using Tally = std::map<std::string, std::uint64_t>;

// A cluster whose agents are the product's own state machines. The API server, the network and Patroni are
// models, and all that takes time takes a random time. A broken promise throws std::logic_error.
class World {
 public:
  World(unsigned seed, std::size_t size, Tally& tally);

  // A few kinds of fault strike again and again. Then they end, and all must be true and quiet.
  void stretch();

 private:
  using Job = std::function<void()>;
  using Event = std::function<void(machines::Machine&, machines::Turn&)>;
  struct Listing {
    std::vector<model::Pod> pods;
    model::ResourceVersion version;
  };
  // A connection keeps its order, but connections overtake each other freely.
  struct Wire {
    bool open = true;
    Instant busy_until;
  };
  struct Watch {
    std::shared_ptr<Wire> wire = std::make_shared<Wire>();
    std::uint64_t after = 0;
    std::function<void(const model::Pod&, bool removed)> event;
    std::function<void(bool expired)> ended;
    Job opened;
  };
  struct Etcd {
    std::map<std::string, test::PodSpec> pods;
    std::vector<std::pair<model::Pod, bool>> history;  // the change that made each version
  };
  // Patroni's cache of pods, or patronictl's.
  struct Client {
    struct Seen {
      std::string version;
      std::string uid;
      std::string status;
    };
    bool daemon = false;
    bool running = false;
    bool direct = false;  // it does not go through the gate
    bool hung = false;
    bool ready = false;
    std::map<std::string, Seen> cache;
    std::shared_ptr<Wire> wire = std::make_shared<Wire>();
    std::shared_ptr<Wire> upstream;
    machines::Id watch = 0;
  };
  // Where the Patroni daemon's connections go.
  enum class Path { none, gate, agent_relay, spare_relay, direct };
  // A pod's port, and the two containers that hold it.
  struct Port {
    std::uint64_t socket = 0;
    std::optional<machines::Handover> supervisor;
    std::optional<machines::Handover> spare;
    machines::Handover::Orders orders;
    machines::Handover::Orders spare_orders;
    machines::Handover::Memory state_dir;

    std::uint64_t worker_socket = 0;
    machines::WorkerHeartbeat heartbeat;
    bool checking_lists = false;

    Path path = Path::none;
    Instant connected;  // when Patroni last had a path, or did not need one
    bool distrusts = false;
    bool met_api_server = false;  // a Patroni that distrusts the gate has got past it
    bool split = false;

    machines::PauseDetector pause;  // the spare's
    bool agent_silent = false;      // as the spare sees it
    Instant supervisor_stalled_until;
    Instant worker_stalled_until;
    Instant worker_pulse;
  };
  struct Member;
  struct Link {
    Member* to = nullptr;
    std::string key;
    std::shared_ptr<Wire> wire;  // while it is connected
    machines::Id sender = 0;
  };
  struct Member {
    std::string name;
    std::string uid;
    std::uint64_t position = 0;  // PostgreSQL's
    int timeline = 1;
    bool idle = false;
    bool cut_off = false;  // from its peers

    Client patroni{.daemon = true};
    Client patronictl;
    bool writing = false;
    std::set<std::string> reported;
    std::deque<std::uint64_t> acknowledged;  // its position in each of the last loops
    std::uint64_t last_acknowledged = 0;
    std::map<std::string, int> stale_loops;
    bool stock_would_list = true;
    Instant left_gate;

    Instant reported_nothing;  // when its Patroni last could not report
    bool status_lost = false;  // with a worker

    Port port;
    machines::Live live;
    std::unique_ptr<machines::Machine> machine;
    std::shared_ptr<Wire> life;  // the worker's
    Instant started;
    Instant wake;
    std::map<machines::Id, std::function<void(const machines::act::Answer&)>> requests;
    std::map<machines::Id, std::shared_ptr<Wire>> watches;
    std::map<machines::Id, Link> links;
    std::map<machines::Id, machines::Update>
        latest_update;  // of each sender, which is read once that is admitted
  };

  // world.cpp
  std::size_t pick(std::size_t count) { return random_() % count; }
  Duration latency() { return Duration(1 + pick(pick(10) == 0 ? 150 : 10)); }
  void after(Duration delay, Job job);
  void after(Duration delay, const std::shared_ptr<Wire>& wire, Job job);
  void send(const std::shared_ptr<Wire>& wire, Job job);
  void run_for(Duration length);
  bool only_faults_before(Fault limit) const { return faults_.empty() || *faults_.rbegin() < limit; }
  bool meets(Fault fault) { return injecting_ && faults_.contains(fault); }
  void inject(Fault fault, Member& member);
  void end_faults();
  void check_agents_writes(std::uint64_t before) const;
  void promise(bool kept, const std::string& what) const;

  // api_server.cpp
  void store(test::PodSpec pod, bool removed = false);
  void list(std::function<void(std::optional<Listing>)> done);
  std::shared_ptr<Wire> watch(const Watch& watch);
  void end_watches(bool expired);
  void write(Member& member, std::string status, std::optional<model::ResourceVersion> precondition,
             std::function<void(machines::WriteOutcome)> done);

  // port.cpp
  void start_containers(Member& member);
  void kill_agent(Member& member);
  void kill_spare(Member& member);
  void restart_patroni(Member& member, Duration pause);
  void tick(Member& member);
  void step_supervisor(Member& member);
  void step_spare(Member& member);
  void watch_agent(Member& member);
  void inject_at_port(Fault fault, Member& member);
  void check_lists(Member& member);
  void cut(Member& member, Path path);
  bool connect(Member& member);

  // agent.cpp
  void start_worker(Member& member);
  void kill_worker(Member& member);
  void tell(Member& member, const Event& event = nullptr);
  void tell_later(Member& member, Duration delay, Event event);
  void carry_out(Member& member, machines::Action& action);
  void carry_out_for_peers(Member& member, machines::Action& action);
  void dial(Member& member, machines::Id id);
  void break_links(Member& member);
  void hang_up(Member& from, machines::Id id);

  // patroni.cpp
  static std::string truth(const Member& member) {
    return test::status_at(member.position, "replica", member.timeline);
  }
  void relist(Member& member, Client& client);
  void begin_watch(Member& member, Client& client, model::ResourceVersion version);
  void close_watch(Member& member, Client& client, bool by_client);
  void feed(Member& member, Client& client);
  void see(Client& client, const std::string& name, std::optional<Client::Seen> seen,
           const std::string& version);
  void cycle(Member& member);
  void send_status(Member& member);
  void check_absorption(const Member& member, const std::string& status);
  void check_freshness(Member& viewer);
  void check_outside_reader(Member& member);

  std::mt19937 random_;
  Tally& tally_;
  Instant now_{1h};
  std::multimap<Instant, Job> agenda_;
  machines::Id last_id_ = 0;
  std::set<Fault> faults_{Fault::restore};  // of this stretch
  bool injecting_ = false;
  int kills_ = 0;  // of agents, in this stretch

  Etcd etcd_;
  Etcd backup_;
  Instant down_until_;  // for the last restore
  std::vector<Watch> watches_;
  std::deque<Member> members_;
};

inline const model::Labels& selector() {
  static const model::Labels labels{{"cluster-name", "db"}};
  return labels;
}

}  // namespace hush::simulation
