#include <string>
#include <vector>

#include <boost/json/serialize.hpp>
#include <gmock/gmock.h>

#include "base/json_edit.hpp"
#include "tools/doctor/api_address.hpp"
#include "tools/doctor/database_checks.hpp"
#include "tools/status/listing.hpp"
#include "tools/status/patroni.hpp"
#include "tools/status/roster.hpp"

// States that are hard to hold still in the lab. The others are in test/e2e/tools/test_sick_database.py.
namespace hush::doctor {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// A primary and a standby that are well, ten minutes after they were created. Neither annotation has a
// position.
class Health : public testing::Test {
 protected:
  std::vector<status::PodSummary> summaries() {
    std::vector<status::PodSummary> all;
    for (std::size_t i = 0; i < pods_.size(); ++i) {
      overlay(pods_[i], parse_json(R"({"metadata":{"namespace":"db","labels":{"cluster-name":"pg"}},
          "spec":{"containers":[{"name":"patroni"}]}})"));
      set(pods_[i].at("metadata"), "name", json::string("pg-" + std::to_string(i)));
      overlay(statuses_[i], {{"api_url", "http://x"}});
      set(ensure_object(pods_[i], {"metadata", "annotations"}), "status",
          json::string(json::serialize(statuses_[i])));
      all.push_back(status::summarise(pods_[i]));
    }
    return all;
  }

  std::string doctor() {
    Database database = database_;
    const auto all = summaries();
    for (std::size_t i = 0; i < all.size(); ++i) database.members.push_back({pods_[i], all[i]});
    database.members.back().report = report_;
    return to_text(check_databases({.all = {database}, .read_at = wall_time(600)}), {.columns = 1000});
  }

  std::string listing(std::vector<status::Member> reports = {}) {
    return status::to_text(status::join(std::move(reports), summaries(), false, wall_time(600)),
                           wall_time(600), {}, {.columns = 1000});
  }

  std::vector<json::value> pods_{
      parse_json(R"({"metadata":{"labels":{"role":"primary"}},"status":{"podIP":"10.0.0.1"}})"),
      parse_json(R"({"metadata":{"labels":{"role":"replica"}}})")};
  std::vector<json::value> statuses_{
      parse_json(R"({"role":"master","state":"running","version":"3.3.0"})"),
      parse_json(
          R"({"role":"replica","state":"running","version":"3.3.0","replication_state":"streaming"})")};
  std::optional<status::Member> report_;
  Database database_{.name_space = "db", .name = "pg", .lock = parse_json(R"({"metadata":{"name":"pg",
      "annotations":{"leader":"pg-0","ttl":"30","renewTime":"1970-01-01T00:09:50.5+00:00"}}})")};
};

TEST_F(Health, NeedsNoPositionInTheAnnotations) {
  EXPECT_THAT(doctor(), EndsWith("All is well.\n"));
  EXPECT_THAT(listing(), HasSubstr(" streaming "));
}

TEST_F(Health, ALockThatMovesHasNotExpiredWhateverOurClockSays) {
  database_.lock.at_pointer("/metadata/annotations/renewTime") = "1970-01-01T00:05:00Z";
  EXPECT_THAT(doctor(), HasSubstr("db/pg: The leader lock has expired"));
  database_.later_lock = parse_json(R"({"metadata":{"annotations":{"renewTime":"1970-01-01T00:05:10Z"}}})");
  EXPECT_THAT(doctor(), EndsWith("All is well.\n"));
}

TEST_F(Health, NoLeader) {
  statuses_[0] = statuses_[1];
  EXPECT_THAT(doctor(), HasSubstr("pg-0 holds the leader lock, but does not run as the primary"));
  database_.lock.at_pointer("/metadata/annotations").as_object().erase("leader");
  EXPECT_THAT(doctor(), HasSubstr("The cluster has no leader"));
  EXPECT_THAT(listing(), HasSubstr("pg-0 and pg-1: The cluster has no leader"));
}

TEST_F(Health, TwoPrimariesAreAFaultUnlessTheyLeadDifferentCitusGroups) {
  statuses_[1] = statuses_[0];
  EXPECT_THAT(doctor(), HasSubstr("pg-1 runs as a primary too"));
  EXPECT_THAT(listing(), HasSubstr("More than one member says that it leads"));
  set(pods_[1].at_pointer("/metadata/labels"), "citus-group", "1");
  EXPECT_THAT(listing(), Not(HasSubstr("More than one")));
}

TEST_F(Health, ArchiveRecoveryIsRightOnlyWhereItIsAskedFor) {
  set(statuses_[1], "replication_state", "in archive recovery");
  EXPECT_THAT(doctor(), HasSubstr("db/pg-1: The standby is not streaming: it is in archive recovery."));
  statuses_[0] = statuses_[1];
  set(statuses_[0], "role", "standby_leader");
  set(statuses_[1], "tags", json::object{{"nostream", true}});
  EXPECT_THAT(doctor(), EndsWith("All is well.\n"));
}

TEST_F(Health, AnOldPatroniIsNotTakenToStream) {
  statuses_[1] = parse_json(R"({"role":"replica","state":"running","version":"3.0.2"})");
  EXPECT_THAT(doctor(), EndsWith("No check failed, but 1 could not be made.\n"));
  status::PodSummary standby = summaries().back();
  json::value leader = statuses_[0];
  status::find_sender(standby, {JsonView(statuses_[1])});
  EXPECT_EQ(standby.replication, "unknown");
  status::find_sender(standby, {JsonView(leader)});
  EXPECT_EQ(standby.replication, "not streaming");
}

TEST_F(Health, WithoutTheRestApiTheReportsShowLagAndADeadPatroni) {
  report_ = {.state = "running", .lag_bytes = 1 << 30};
  EXPECT_THAT(doctor(), HasSubstr("db/pg-1: The standby is 1.0 GiB behind."));
  report_ = {.state = "unknown"};
  EXPECT_THAT(doctor(), AllOf(HasSubstr("db/pg-1: Neither Patroni nor"), Not(HasSubstr("All is well"))));
}

TEST_F(Health, AStandbyThatMayNotLeadMayBeDelayed) {
  report_ = {.state = "running", .lag_bytes = 1 << 30};
  set(statuses_[1], "tags", json::object{{"nofailover", true}});
  EXPECT_THAT(doctor(), EndsWith("All is well.\n"));
}

TEST_F(Health, ASilentPatroniWithNoAgentAndNoLockMayUseAnotherStore) {
  const auto pod =
      parse_json(R"({"status":{"containerStatuses":[{"name":"patroni","state":{"running":{}}}]}})");
  Database database{.members = {{pod, {.name = "pg-0", .patroni_container = "patroni"}}}};
  EXPECT_EQ(exit_code(check_databases({.all = {database}})), 3);
  database.members[0].summary.has_agent = true;
  EXPECT_THAT(to_text(check_databases({.all = {database}}), {.columns = 1000}),
              AllOf(HasSubstr("No member is running"), HasSubstr("annotate pod pg-0 patroni-hush/mode=off")));
}

TEST_F(Health, StrictSynchronousModeFailsWithoutAStandby) {
  database_.config = parse_json(R"({"synchronous_mode":"on","synchronous_mode_strict":true})");
  EXPECT_THAT(doctor(), AllOf(HasSubstr("every commit waits"), EndsWith("1 check failed.\n")));
  database_.sync = parse_json(R"({"metadata":{"annotations":{"sync_standby":"pg-1"}}})");
  EXPECT_THAT(doctor(), EndsWith("All is well.\n"));
}

TEST_F(Health, AServiceWithNoSelectorGoesByPatronisEndpoints) {
  database_.lock_is_endpoints = true;
  database_.services = one(parse_json(R"({"metadata":{"name":"pg"}})"));
  EXPECT_THAT(doctor(), HasSubstr("its Endpoints do not name the primary pg-0"));
  set(database_.lock, "subsets", parse_json(R"([{"addresses":[{"ip":"10.0.0.1"}]}])"));
  set(pods_[0].at("status"), "conditions", parse_json(R"([{"type":"Ready","status":"False"}])"));
  EXPECT_THAT(doctor(), Not(HasSubstr("cut off")));
}

TEST_F(Health, OnlyServicesThatAreMeantForThePrimaryCount) {
  database_.services = parse_json(R"([
      {"metadata":{"name":"pg-repl"},"spec":{"selector":{"cluster-name":"pg","role":"replica"}}},
      {"metadata":{"name":"pg-pooler"},"spec":{"selector":{"cluster-name":"pg","app":"pooler","role":"master"}}},
      {"metadata":{"name":"pg-rw"},"spec":{"selector":{"cluster-name":"pg","role":"primary"}}}])")
                           .as_array();
  EXPECT_THAT(doctor(), EndsWith("All is well.\n"));
  pods_[1].at_pointer("/metadata/labels/role") = "primary";
  EXPECT_THAT(doctor(), HasSubstr("pg-rw: This Service also sends clients to pg-1"));
  database_.services =
      one(parse_json(R"({"metadata":{"name":"pg"},"spec":{"selector":{"cluster-name":"gp"}}})"));
  EXPECT_THAT(doctor(), HasSubstr("its selector matches no pod"));
}

TEST_F(Health, TheModeOffIsPendingUntilTheAgentConfirmsIt) {
  pods_[0] = parse_json(R"({"spec":{"initContainers":[{"name":"patroni-hush"}]}})");
  status::Member report{.name_space = "db",
                        .name = "pg-0",
                        .readable = true,
                        .state = "running",
                        .reason = "switching_off",
                        .reported_at = wall_time(600),
                        .mode = "off",
                        .mode_source = "annotation"};
  EXPECT_THAT(listing({report}), AllOf(HasSubstr("off (annotation, pending)"), HasSubstr("is not complete")));
  report.reason = "off";
  EXPECT_THAT(listing({report}), AllOf(HasSubstr("off (annotation) "), Not(HasSubstr("is not complete"))));
}

TEST(StatefulSet, MissesOnlyPodsOfADatabase) {
  status::SetSummary set{.name = "pg", .runs_patroni = true, .first_ordinal = 5, .wanted = 2};
  EXPECT_THAT(status::missing_pods(set, {}), testing::ElementsAre("pg-5", "pg-6"));
  const status::PodSummary pod{.name = "pg-6", .stateful_set = "pg"};
  EXPECT_THAT(status::missing_pods(set, {&pod}), testing::ElementsAre("pg-5"));
  set.runs_patroni = false;
  EXPECT_THAT(status::missing_pods(set, {}), IsEmpty());
}

TEST(ApiAddress, MustBeOneOfTheServices) {
  const auto service = parse_json(R"({"spec":{"clusterIP":"10.96.0.1","clusterIPs":["10.96.0.1","fd00::1"],
      "ports":[{"name":"https","port":443}]}})");
  const auto accepts = [&](const std::string& ip, const std::string& port) {
    const auto pod = parse_json(R"({"spec":{"hostAliases":[{"ip":")" + ip + R"(","hostnames":["kubernetes"]}],
        "containers":[{"volumeMounts":[{"name":"patroni-hush-trust"}],
                       "env":[{"name":"KUBERNETES_SERVICE_PORT","value":")" +
                                port + R"("}]}]}})");
    return check_api_address(service, pod, "db/pg-0").empty();
  };
  EXPECT_TRUE(accepts("fd00::1", "443"));
  EXPECT_TRUE(accepts("127.0.0.1", "6443"));
  EXPECT_FALSE(accepts("10.96.0.10", "443"));
  EXPECT_FALSE(accepts("10.96.0.1", "6443"));
}

}  // namespace
}  // namespace hush::doctor
