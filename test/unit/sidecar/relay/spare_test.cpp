#include "sidecar/spare/spare.hpp"

#include "sidecar/relay/stage.hpp"
#include "sidecar/supervisor/port_keeper.hpp"

namespace hush::spare {
namespace {

using settings::Mode;
using supervisor::PortKeeper;

TEST(SiblingHeartbeat, SurvivesItsTextAndIgnoresWhatAnotherReleaseAdds) {
  const SiblingHeartbeat heartbeat{.silence = 3s,
                                   .has_port = true,
                                   .covers = true,
                                   .listed_until = Instant(1h),
                                   .settings = {log::Level::warn, log::Format::json, 5s}};
  EXPECT_EQ(
      parse_heartbeat(to_text(heartbeat) + " future=1 silence=-1 has_port=x listed_until=9999999999999999"),
      heartbeat);
  EXPECT_EQ(parse_heartbeat("notice"), SiblingHeartbeat());
  EXPECT_EQ(parse_heartbeat("greeting silence=1"), std::nullopt);
}

// The real spare and the real port keeper of the agent. The test is the worker.
class Pair : public test::Stage {
 protected:
  Pair() { config.fallback = config.upstream; }

  void step() override {
    if (spare) spare->step();
    if (!agent) return;
    agent->step();
    if (agent->paused) return;
    if (replace_worker) start_worker();
    if (report.wants_lists && lists_work) heartbeat.listed_until = Clock::now() + 1min;
    heartbeat.serving = static_cast<bool>(gate);
    agent->program->on_heartbeat(heartbeat);
  }

  void start_spare() {
    const Executor executor = spare.emplace().loop.get_executor();
    spare->program.emplace(executor, config, *net::Channel::listen(executor, meeting_place(state.path)));
  }

  void start_agent() {
    agent.emplace();
    auto& keeper = agent->program.emplace(agent->loop.get_executor(), config);
    ASSERT_TRUE(keeper.open());
    keeper.set_ca_installed(true);
    start_worker();
  }

  void start_worker() {
    agent->program->worker_ended();
    replace_worker = false;
    heartbeat = {.timing = {.retry_timeout = 3s}, .mode = heartbeat.mode};
    report = {};
    gate = agent->program->worker_starts(
        {[this](const auto& news) { report = news; }, [this] { replace_worker = true; }});
  }

  void kill_agent() {
    agent.reset();
    gate = {};
  }

  bool paired() {
    return eventually([this] { return gate && report.spare == machines::Spare::up; }) &&
           stays([this] { return static_cast<bool>(gate); });
  }

  void start_both() {
    start_spare();
    start_agent();
    ASSERT_TRUE(paired());
  }

  // A connection that the worker serves.
  Relayed served_connection() {
    step();  // Until the worker's first heartbeat, the relay would accept it.
    auto client = connect();
    auto served = accept(gate);
    agent->program->on_accept(served.socket);
    heartbeat.patroni_connected = true;
    step();
    step();
    return {std::move(client), std::move(served)};
  }

  template <class T>
  static Task<> leave(T& program, bool& left) {
    co_await program.leave();
    left = true;
  }
  void terminate_agent() { net::spawn(agent->loop.get_executor(), leave(*agent->program, agent_left)); }
  void terminate_spare() { net::spawn(spare->loop.get_executor(), leave(*spare->program, spare_left)); }

  std::optional<test::Container<Spare>> spare;
  std::optional<test::Container<PortKeeper>> agent;
  os::Descriptor gate;
  machines::WorkerHeartbeat heartbeat{.mode = Mode::hush};
  machines::PortReport report;
  bool replace_worker = false;
  bool lists_work = true;
  bool agent_left = false;
  bool spare_left = false;
};

TEST_F(Pair, TheSpareRelaysForADeadAgentAndHandsBackOnceListsWork) {
  start_both();
  auto served = served_connection();
  served.server = {};
  kill_agent();
  EXPECT_TRUE(eventually([&] { return !served.client.open(); })) << "the spare's copy keeps it open";
  auto relayed = idle_connection();

  lists_work = false;
  start_agent();
  ASSERT_TRUE(paired());
  EXPECT_TRUE(eventually([&] { return report.wants_lists && report.relayed; }));
  EXPECT_TRUE(stays([&] { return relayed.client.open(); }));
  lists_work = true;
  EXPECT_TRUE(eventually([&] { return !relayed.client.open() && !report.relayed; }));
  served_connection();
}

TEST_F(Pair, AnAgentThatStartsFirstPassesThePortAndItsConnections) {
  start_agent();
  auto served = served_connection();
  EXPECT_EQ(report.spare, machines::Spare::none);
  start_spare();
  ASSERT_TRUE(paired());
  EXPECT_FALSE(report.wants_lists);

  agent->paused = true;
  auto relayed = idle_connection();
  EXPECT_TRUE(eventually([&] { return !served.client.open(); }));
  agent->paused = false;
  EXPECT_TRUE(eventually([&] { return !relayed.client.open(); }));
}

TEST_F(Pair, ASpareThatIsKilledOrPausedCostsNoConnection) {
  start_both();
  auto served = served_connection();
  const auto down = [this] { return report.spare == machines::Spare::down; };
  spare.reset();
  EXPECT_TRUE(eventually(down));
  start_spare();
  ASSERT_TRUE(paired());

  spare->paused = true;
  EXPECT_TRUE(eventually(down));
  EXPECT_TRUE(stays(down));
  spare->paused = false;
  ASSERT_TRUE(paired());
  carry(served.client, served.server, "still there");
}

TEST_F(Pair, WhenTheWholePodStoodStillNothingIsCut) {
  start_both();
  auto served = served_connection();
  std::this_thread::sleep_for(2s);
  ASSERT_TRUE(paired());
  carry(served.client, served.server, "still there");
}

TEST_F(Pair, TheAgentLeavesToASpareOnceListsWorkAndThatSpareOutlastsPatroni) {
  start_both();
  auto served = served_connection();
  lists_work = false;
  terminate_agent();
  EXPECT_TRUE(stays([&] { return !agent_left; }));
  lists_work = true;
  EXPECT_TRUE(eventually([&] { return agent_left; }));

  terminate_spare();
  kill_agent();
  auto relayed = idle_connection();
  EXPECT_FALSE(within(1500ms, [&] { return spare_left; }));
  relayed = {};
  EXPECT_TRUE(eventually([&] { return spare_left; }));
}

TEST_F(Pair, AnAgentThatRelaysLeavesOnceListsWorkOrNoWorkerCanTryThem) {
  start_both();
  lists_work = false;
  agent->program->set_ca_installed(false);
  EXPECT_TRUE(eventually([&] { return !gate; }));
  auto relayed = idle_connection();
  terminate_agent();
  EXPECT_TRUE(eventually([&] { return report.wants_lists; }));
  EXPECT_TRUE(stays([&] { return !agent_left; }));
  heartbeat.mode.reset();
  EXPECT_TRUE(eventually([&] { return agent_left; }));
}

TEST_F(Pair, TheSpareLeavesAtOnceBesideAnAgent) {
  start_both();
  auto served = served_connection();
  terminate_spare();
  EXPECT_TRUE(eventually([&] { return spare_left; }));
  EXPECT_TRUE(served.client.open());
}

TEST_F(Pair, ToldToStopTogetherNeitherCountsOnTheOther) {
  start_both();
  auto served = served_connection();
  terminate_agent();
  terminate_spare();
  EXPECT_TRUE(stays([&] { return !agent_left; }));
  heartbeat.patroni_connected = false;
  EXPECT_TRUE(eventually([&] { return agent_left && spare_left; }));
}

TEST_F(Pair, OffClosesThePortOnceListsWorkAndOutlastsRestarts) {
  start_both();
  const auto closed = [this] { return !connect().socket; };
  lists_work = false;
  heartbeat.mode = Mode::off;
  EXPECT_TRUE(stays([&] { return report.listening && report.wants_lists; }));
  spare->paused = true;
  lists_work = true;
  EXPECT_TRUE(eventually([&] { return !gate; }));
  EXPECT_TRUE(closed()) << "the paused spare still has its copy";

  spare->paused = false;
  kill_agent();
  EXPECT_TRUE(stays(closed));
  start_spare();
  start_agent();
  heartbeat.mode = Mode::hush;  // until Patroni has told the new worker
  heartbeat.mode_known_since = Clock::now();
  EXPECT_TRUE(stays(closed));

  heartbeat.mode = Mode::off;
  step();
  heartbeat.mode = Mode::observe;
  ASSERT_TRUE(paired());
  kill_agent();
  idle_connection();
}

TEST_F(Pair, OffLeavesThePortOpenIfPatroniHasNoOtherWay) {
  config.fallback.reset();
  heartbeat.mode = Mode::off;
  start_both();
  served_connection();
}

TEST_F(Pair, AWorkerThatLosesPatronisTrustEndsOnlyOnceListsWork) {
  start_agent();
  auto served = served_connection();
  lists_work = false;
  agent->program->set_ca_installed(false);
  auto relayed = idle_connection();
  EXPECT_TRUE(stays([&] { return static_cast<bool>(gate); }));
  lists_work = true;
  EXPECT_TRUE(eventually([&] { return !gate; }));
  EXPECT_TRUE(stays([&] { return relayed.client.open(); }));
}

TEST_F(Pair, APortThatAStrangerHasIsAnError) {
  const auto stranger = net::listen_on(config.listen);
  test::Container<PortKeeper> alone;
  const auto opened = alone.program.emplace(alone.loop.get_executor(), config).open();
  ASSERT_FALSE(opened);
  EXPECT_THAT(opened.error().message, testing::HasSubstr("already in use"));
}

}  // namespace
}  // namespace hush::spare
