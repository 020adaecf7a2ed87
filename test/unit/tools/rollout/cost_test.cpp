#include "tools/rollout/drive.hpp"
#include "tools/rollout/replication.hpp"

namespace hush::rollout {
namespace {

using database::Slot;

Slot cdc() {
  return {.name = "cdc", .database = "shop", .plugin = "pgoutput", .position = 500, .catalog_xmin = 70};
}

Slot archive() {
  return {.name = "archive", .position = 40 << 20};
}

Slot with(Slot slot, const std::function<void(Slot&)>& change) {
  change(slot);
  return slot;
}

// The names of the costs. Accepting those, and no fewer, must let the plan go ahead.
std::string costs(Scene scene) {
  std::string names;
  for (const Cost& cost : scene.plan().costs) {
    if (scene.goal.accepted.contains(cost.kind)) continue;
    EXPECT_THAT(scene.obstacle(), HasSubstr(cost.text));
    names.append(names.empty() ? "" : " ").append(name_of(cost.kind));
    scene.goal.accepted.insert(cost.kind);
  }
  EXPECT_EQ(scene.obstacle(), "");
  return names;
}

TEST(Costs, AnOrdinaryClusterHasNone) {
  Scene scene("", "a:1");
  scene.database(0).slots = {{.name = "db_1"}, {.name = "db_2"}};
  scene.details(0).server.clients = {{.address = "ip-db-1", .name = "db-1", .state = "streaming"},
                                     {.address = "127.0.0.6", .name = "db-2", .state = "streaming"}};
  EXPECT_EQ(costs(scene), "");
  scene.make_synchronous({"db-1"});
  EXPECT_EQ(costs(scene), "");
}

TEST(Costs, ASlotGoesByTheCandidatesCopy) {
  struct Case {
    std::string_view what;
    Slot original;
    std::optional<Slot> copy;
    bool listed;
    std::string_view outcome;
  };
  const Slot failover = with(cdc(), [](Slot& s) { s.failover = true; });
  const Slot ahead = with(cdc(), [](Slot& s) { s.position = 501; });
  const Slot old = with(cdc(), [](Slot& s) { s.catalog_xmin = 60; });
  const std::vector<Case> cases = {
      {"no copy", cdc(), {}, false, "lost"},
      {"a physical one", archive(), {}, false, "lost"},
      {"temporary", with(cdc(), [](Slot& s) { s.temporary = true; }), {}, false, "kept"},
      {"lost already", with(cdc(), [](Slot& s) { s.invalid = true; }), {}, false, "kept"},
      {"copied by anybody", cdc(), cdc(), false, "kept"},
      {"not yet copied", cdc(), {}, true, "waits"},
      {"another plugin", cdc(), with(cdc(), [](Slot& s) { s.plugin = "wal2json"; }), false, "lost"},
      {"an invalid copy", cdc(), with(cdc(), [](Slot& s) { s.invalid = true; }), false, "lost"},
      {"left from an earlier reign", cdc(), old, false, "lost"},
      {"its catalog is not yet safe", cdc(), old, true, "waits"},
      {"IDs have wrapped", with(cdc(), [](Slot& s) { s.catalog_xmin = 4'294'967'000; }), cdc(), false,
       "kept"},
      {"it would skip changes", cdc(), ahead, true, "lost"},
      {"its consumer will pass the copy", with(cdc(), [](Slot& s) { s.active = true; }), ahead, true,
       "waits"},
      {"in the same WAL file", archive(), with(archive(), [](Slot& s) { s.position = 41 << 20; }), true,
       "kept"},
      {"in a later WAL file", archive(), with(archive(), [](Slot& s) { s.position = 48 << 20; }), true,
       "lost"},
      {"far behind", archive(), with(archive(), [](Slot& s) { s.position = 1; }), true, "waits"},
      {"PostgreSQL has synced it", failover, with(old, [](Slot& s) { s.synced = true; }), false, "kept"},
      {"PostgreSQL is syncing it", failover, with(cdc(), [](Slot& s) { s.temporary = s.synced = true; }),
       false, "waits"},
      {"a former primary's slot is in the way", failover, old, false, "lost"},
  };
  for (const Case& each : cases) {
    Drive drive("", "a:1", 2);
    drive.recreate(1, "a:1");
    drive.database(0).slots = {each.original};
    drive.database(1).syncs_slots = true;
    if (each.copy) drive.database(1).slots = {*each.copy};
    if (each.listed) drive.cluster.config.permanent_slots = {each.original.name};
    EXPECT_EQ(costs(drive), each.outcome == "lost" ? "lost-slot" : "") << each.what;
    const Kind move = drive.next().kind;
    EXPECT_EQ(move == Kind::act ? "kept" : (move == Kind::wait ? "waits" : "lost"), each.outcome)
        << each.what;
  }
}

TEST(Costs, NothingCopiesASlotWithoutTheSettingForIt) {
  Scene scene("", "a:1", 2);
  scene.database(0).slots = {with(cdc(), [](Slot& s) { s.failover = true; })};
  EXPECT_EQ(costs(scene), "lost-slot");
  scene.database(0).slots = {cdc()};
  scene.cluster.config.permanent_slots = {"cdc"};
  scene.cluster.config.use_slots = false;
  EXPECT_THAT(scene.obstacle(),
              HasSubstr("on db-0 until you drop it); to accept that, add `--accept lost-slot`"));
}

TEST(Costs, TheSwitchoverGoesWhereTheSlotIs) {
  Scene scene("", "a:1");
  scene.database(0).slots = scene.database(2).slots = {cdc()};
  scene.status(1).tags.failover_priority = 9;
  EXPECT_EQ(costs(scene), "");
  EXPECT_EQ(choose_candidate(scene.cluster, {})->name, "db-2");
}

TEST(Costs, ACopyThatNeverComesEndsTheRunUnlessTheLossIsAccepted) {
  for (const bool accepted : {false, true}) {
    Drive drive("", "a:1", 2);
    drive.recreate(1, "a:1");
    drive.database(0).slots = {cdc()};
    drive.cluster.config.permanent_slots = {"cdc"};
    if (accepted) drive.goal.accepted = {CostKind::lost_slot};
    drive.begin();
    EXPECT_EQ(drive.next().text, "the copy of the slot cdc on db-1 has yet to catch up");
    drive.decide();
    drive.now += 11min;
    EXPECT_EQ(drive.next().kind, accepted ? Kind::act : Kind::leave_alone);
  }
}

TEST(Costs, AStandbysOwnSlotGoesWithItsData) {
  Scene scene("", "a:1");
  scene.database(2).slots = {cdc()};
  EXPECT_EQ(costs(scene), "");
  scene.details(2).storage.fate = Storage::Fate::lost;
  EXPECT_EQ(costs(scene), "lost-slot");
}

TEST(Costs, AClientCountsUnlessItIsAMember) {
  const auto of = [](std::size_t member, const database::Client& client) {
    Scene scene("", "a:1");
    scene.details(member).server.clients = {{.address = "ip-db-1", .name = "db-1", .state = "streaming"},
                                            client};
    return costs(scene);
  };
  EXPECT_EQ(of(0, {.name = "debezium", .state = "streaming", .logical = true}), "replication-client");
  EXPECT_EQ(of(0, {.address = "far", .name = "db-1", .state = "streaming"}), "replication-client");
  EXPECT_EQ(of(0, {.address = "far", .name = "db-0", .state = "streaming"}), "replication-client");
  EXPECT_EQ(of(0, {.address = "ip-db-2", .name = "pg_receivewal", .state = "streaming"}),
            "replication-client");
  EXPECT_EQ(of(2, {.name = "pgBackRest [backup]", .state = "backup"}), "backup");
  EXPECT_EQ(of(2, {.name = "pg_basebackup", .state = "streaming"}), "backup");
}

TEST(Costs, OneThatAppearsDuringTheRunStopsIt) {
  Drive drive("", "a:1", 2);
  drive.act();
  drive.recreate(1, "a:1");
  drive.details(0).server.clients = {{.address = "far", .name = "barman", .state = "backup"}};
  EXPECT_EQ(drive.next().text,
            "the backup of db-0 by barman at far would be killed; to accept that, add `--accept backup`");
  drive.forbid_exec();
  EXPECT_EQ(drive.next().kind, Kind::wait);
}

TEST(Costs, PausedReplayIsNoFaultAndHoldsUpNoUpgrade) {
  for (const std::string_view present : {"", "a:0"}) {
    Scene scene(present, "a:1");
    scene.answer();
    scene.member(0).answer->received = scene.member(2).answer->replayed = Lsn{99'000'000};
    scene.member(1).answer->replay_paused = true;
    EXPECT_EQ(costs(scene), present.empty() ? "paused-replay" : "");
    scene.member(2).answer->tags.nofailover = true;
    EXPECT_EQ(choose_candidate(scene.cluster, {}), nullptr);
  }
}

TEST(Costs, ADelayedReplicaGoesLastAndNeedsItsSlot) {
  const auto of = [](const std::function<void(Scene&)>& change) {
    Scene scene("", "a:1");
    scene.member(1).delayed = true;
    change(scene);
    EXPECT_THAT(scene.steps().back(),
                StartsWith(scene.member(1).has_agent() ? "replace db-0" : "replace db-1"));
    return costs(scene);
  };
  const auto keep = [](Scene& s) { s.member(1).pod = pod_with("db-1", "a:1"); };
  EXPECT_EQ(of([](Scene&) {}), "");
  EXPECT_EQ(of([](Scene& s) { s.status(0).version = {3, 3, 0}; }), "delayed-replica");
  EXPECT_EQ(of([&](Scene& s) { keep(s), s.status(0).version = {3, 3, 0}; }), "");
  EXPECT_EQ(of([&](Scene& s) { keep(s), s.cluster.config.use_slots = false; }), "delayed-replica");
  EXPECT_EQ(of([](Scene& s) { s.cluster.config.member_slots_ttl = 0s; }), "delayed-replica");
  EXPECT_EQ(of([](Scene& s) { s.database(2).limits_slot_wal = true; }), "delayed-replica");
  EXPECT_EQ(of([](Scene& s) {
              s.database(0).slots = {{.name = "db_1", .position = 1}};
              s.database(2).slots = {{.name = "db_1", .position = 40 << 20}};
            }),
            "delayed-replica");
}

TEST(Costs, ADelayedStandbyLeaderDependsOnAnotherCluster) {
  Scene scene("", "a:1", 1);
  scene.goal.allow_downtime = true;
  scene.member(0).delayed = true;
  EXPECT_EQ(costs(scene), "");
  scene.cluster.config.standby_cluster = true;
  scene.status(0).role = "standby_leader";
  EXPECT_EQ(costs(scene), "delayed-replica");
}

TEST(Costs, CommitsNeedAsManyStandbysAsBefore) {
  const auto of = [](int size, std::int64_t count, bool strict) {
    Scene scene("", "a:1", size);
    scene.make_synchronous({"db-1"});
    scene.cluster.config.synchronous_node_count = count;
    scene.goal.allow_downtime = true;
    scene.cluster.config.strict = strict;
    return costs(scene);
  };
  EXPECT_EQ(of(1, 1, false), "");
  EXPECT_EQ(of(2, 1, false), "unprotected-commits");
  EXPECT_EQ(of(2, 1, true), "");
  EXPECT_EQ(of(3, 2, true), "unprotected-commits");
  EXPECT_EQ(of(4, 2, false), "");
}

TEST(Costs, WithoutTheDatabasePatroniMustRuleThemOut) {
  const auto of = [](const std::function<void(Scene&)>& change) {
    Scene scene("", "a:1");
    scene.answer();
    scene.forbid_exec();
    change(scene);
    return costs(scene);
  };
  const std::string unasked = "unasked-database";
  EXPECT_EQ(of([](Scene&) {}), "");
  EXPECT_EQ(of([](Scene& s) { s.cluster.config.use_slots = false; }), unasked);
  EXPECT_EQ(of([](Scene& s) { s.cluster.config.permanent_slots = {"cdc"}; }), unasked);
  EXPECT_EQ(of([](Scene& s) { s.cluster.config.ignores_slots = true; }), unasked);
  EXPECT_EQ(of([](Scene& s) { s.member(0).answer->server_version = 170002; }), unasked);
  EXPECT_EQ(of([](Scene& s) { s.member(2).answer.reset(); }), unasked);
  EXPECT_EQ(of([](Scene& s) { s.status(0).version = {3, 3, 0}; }), "");
  EXPECT_EQ(of([](Scene& s) { s.status(0).version = {3, 3, 0}, s.member(2).answer->replayed = Lsn{9}; }),
            unasked);
}

TEST(Database, ReadsTheScriptsOutput) {
  const database::Server server = database::read_server(
      "state ready\ndata /pg/data\ndirectory /fast/wal\n"
      R"(answer {"standby": true, "paused": true, "settings": {"recovery_min_apply_delay": "5000", )"
      R"("max_slot_wal_keep_size": "-1"}, "clients": null, "backups": [{"state": "backup"}], "slots": [)"
      R"({"slot_name": "a", "invalidation_reason": null, "position": 7}, {"slot_name": "b", "wal_status": "lost"}]})",
      "");
  EXPECT_THAT(server.data_directories, ElementsAre("/pg/data"));
  EXPECT_THAT(server.other_directories, ElementsAre("/fast/wal"));
  EXPECT_EQ(server.clients.size(), 1);
  const database::Answer& answer = *server.answer;
  EXPECT_TRUE(answer.replay_paused && answer.delays_replay && !answer.limits_slot_wal);
  EXPECT_TRUE(!answer.slot("a")->invalid && answer.slot("a")->position == 7 && answer.slot("b")->invalid);

  const database::Server garbled = database::read_server("answer {\n\nstate", "psql: \x1b[31mno\nmore");
  EXPECT_FALSE(garbled.answer);
  EXPECT_EQ(garbled.why_no_answer, "psql: \\x1b[31mno");
}

TEST(Outage, NamesTheClientThatHoldsTheShutdown) {
  Scene scene("", "a:1", 2);
  EXPECT_EQ(find_outage(scene.cluster), std::nullopt);
  scene.details(0).server = database::read_server(
      "state stopping\nsender 7 postgres: db: walsender replicator ip-db-1(4000) streaming 0/1\n"
      "sender 9 postgres: db: walsender cdc shop 10.0.0.7(4001) START_REPLICATION",
      "");
  EXPECT_EQ(
      find_outage(scene.cluster),
      "no member takes writes, because db-0 waits for the client cdc at 10.0.0.7; stop that client, or run "
      "`kubectl -n ns exec db-0 -c patroni -- sh -c 'kill 9'`");
}

}  // namespace
}  // namespace hush::rollout
