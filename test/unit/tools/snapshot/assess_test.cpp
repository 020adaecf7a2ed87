#include "tools/snapshot/assess.hpp"

#include "tools/doctor/checks.hpp"
#include "tools/snapshot/scene.hpp"
#include "tools/status/rows.hpp"

namespace hush::snapshot {
namespace {

using enum Fault;
using enum Severity;

struct Expected {
  Fault fault;
  Severity severity;
  std::string member;
  std::string words;
};

struct Case {
  const char* name;
  void (*arrange)(Scene&);
  std::vector<Expected> causes;  // all findings that are not secondary

  friend std::ostream& operator<<(std::ostream& out, const Case& each) { return out << each.name; }
};

constexpr std::string_view kBehind = R"({"xlog":{"replayed_location":62914560}})";
constexpr std::string_view kPrimarySelector = R"({"cluster-name":"pg","role":"primary"})";
constexpr std::string_view kDelay = R"({"postgresql":{"recovery_conf":{"recovery_min_apply_delay":"1h"}}})";

void crash_loop(Scene& scene, std::string_view container, int code, std::string_view since = "01:59:58") {
  scene.container(1, container,
                  fmt::format(R"({{"restartCount":7,"state":{{"running":{{"startedAt":"1970-01-01T{}Z"}}}},
      "lastState":{{"terminated":{{"exitCode":{},"startedAt":"1970-01-01T00:58:00Z","finishedAt":"1970-01-01T00:58:05Z"}}}}}})",
                              since, code));
}

void crash_agent(Scene& scene, int victim) {
  scene.container(victim, "patroni-hush", kCrashing);
  scene.report(victim, R"({"reportedAt":"1970-01-01T01:00:00Z"})");
  for (int i = 0; i < 3; ++i) {
    if (i != victim) scene.unhush(i, "peer_unreachable", fmt::format("pg-{}", victim));
  }
}

// clang-format off
std::vector<Case> cases() { return {
    {"Well", [](Scene&) {}, {}},
    {"WellWithoutTheRestApi", [](Scene& s) { s.ask_nobody(); }, {}},
    {"AFirewallIsNoDeadPatroni", [](Scene& s) { for (int i : {0, 1, 2}) s.silence(i); }, {}},
    {"OnePatroniIsSilent", [](Scene& s) { s.silence(1); }, {{patroni_silent, failure, "pg-1", "though other members do"}}},
    {"OnlyTheAgentKnowsOfADeadPatroni", [](Scene& s) { s.ask_nobody(); s.report(1, R"({"state":"unknown"})"); },
     {{state_unknown, warning, "pg-1", "Neither Patroni nor"}}},

    {"PausedReplayWithNofailover",
     [](Scene& s) {
       s.patroni(1, R"({"tags":{"nofailover":true}})");
       s.rest(1, kBehind);
       s.rest(1, R"({"xlog":{"paused":true}})");
     }, {{replay_paused, warning, "pg-1", "paused, 40 MiB behind"}}},
    {"APriorityIsNoDelay", [](Scene& s) { s.patroni(1, R"({"tags":{"failover_priority":0}})"); s.rest(1, kBehind); },
     {{behind, warning, "pg-1", "40 MiB behind"}}},
    {"LagInTheReportAlone", [](Scene& s) { s.ask_nobody(); s.report(1, R"({"lagBytes":"1073741824"})"); },
     {{behind, warning, "pg-1", "1.0 GiB behind"}}},
    {"ADelayThatIsConfigured", [](Scene& s) { s.config(kDelay); s.rest(1, kBehind); }, {}},
    {"ADelayedStandbyCanBePaused", [](Scene& s) { s.config(kDelay); s.rest(1, R"({"xlog":{"paused":true}})"); },
     {{replay_paused, warning, "pg-1", "paused"}}},
    {"ArchiveRecovery", [](Scene& s) { s.patroni(1, R"({"replication_state":"in archive recovery"})"); },
     {{not_streaming, failure, "pg-1", "it is in archive recovery"}}},
    {"ArchiveRecoveryThatIsAskedFor",
     [](Scene& s) { s.patroni(1, R"({"replication_state":"in archive recovery","tags":{"nostream":true}})"); }, {}},
    {"AnOldPatroniIsNotTakenToStream",
     [](Scene& s) { s.ask_nobody(); s.patroni(1, R"({"version":"3.0.2","replication_state":null})"); },
     {{streaming_unknown, unknown, "pg-1", "before 3.0.4"}}},
    {"AnOldPatroniHasNoSender", [](Scene& s) { s.patroni(1, R"({"version":"3.0.2","replication_state":null})"); },
     {{not_streaming, failure, "pg-1", "not streaming"}}},
    {"AnotherTimeline", [](Scene& s) { s.patroni(2, R"({"timeline":2})"); }, {{wrong_timeline, warning, "pg-2", "timeline"}}},

    {"NoLeader", [](Scene& s) { s.lock(R"({"leader":null})"); }, {{no_leader, failure, "", "takes no writes"}}},
    {"AnExpiredLock", [](Scene& s) { s.lock(R"({"renewTime":"1970-01-01T01:50:00Z"})"); },
     {{lock_expired, failure, "", "pg-0 no longer"}}},
    {"AHungLeader", [](Scene& s) { s.silence(0); s.lock(R"({"renewTime":"1970-01-01T01:50:00Z"})"); },
     {{patroni_silent, failure, "pg-0", "The leader lock has expired"}}},
    {"TheHolderIsAStandby", [](Scene& s) { s.patroni(0, R"({"role":"replica"})"); }, {{not_primary, failure, "pg-0", "lock"}}},
    {"TwoPrimaries", [](Scene& s) { s.patroni(1, R"({"role":"master"})"); }, {{second_primary, failure, "pg-1", "beside"}}},
    {"Paused", [](Scene& s) { s.config(R"({"pause":"on"})"); }, {{paused, warning, "", "would not fail over"}}},
    {"StrictWithoutAStandby", [](Scene& s) { s.config(R"({"synchronous_mode":"quorum","synchronous_mode_strict":true})"); },
     {{no_synchronous_standby, failure, "", "every commit waits"}}},
    {"AMissingPod", [](Scene& s) { s.remove_pod(2); s.unhush(0, "peer_unreachable", "pg-2"); },
     {{no_pod, failure, "pg-2", "does not exist"}}},
    {"ALostNode",
     [](Scene& s) {
       s.ask_nobody();
       s.unready(2, "");
       s.report(2, R"({"reportedAt":"1970-01-01T01:00:00Z"})");
       s.report(0, R"({"absentPeers":["pg-2"]})");
       s.unhush(1, "peer_unreachable", "pg-2");
     }, {{not_ready, warning, "pg-2", "is absent"}}},
    {"ALostNodeIsNoFaultOfPatronis",
     [](Scene& s) {
       s.silence(2);
       s.unready(2, "");
       s.report(2, R"({"reportedAt":"1970-01-01T01:00:00Z"})");
       s.report(0, R"({"absentPeers":["pg-2"]})");
       s.unhush(1, "peer_unreachable", "pg-2");
     }, {{not_ready, failure, "pg-2", "is absent"}}},
    {"NoMemberRuns", [](Scene& s) { for (int i : {0, 1, 2}) s.container(i, "patroni", kCrashing); },
     {{all_down, failure, "", "is down"}, {patroni_down, failure, "pg-0", "CrashLoopBackOff"},
      {patroni_down, failure, "pg-1", ""}, {patroni_down, failure, "pg-2", ""}}},

    {"ADebugCopy", [](Scene& s) { s.copy_pod(0, R"({"metadata":{"labels":{"cluster-name":null}}})"); s.forget_status(9); }, {}},
    {"ADebugCopyWithLabels", [](Scene& s) { s.copy_pod(0); s.forget_status(9); }, {}},
    {"ADebugCopyWithAnnotations", [](Scene& s) { s.copy_pod(0, R"({"metadata":{"labels":{"cluster-name":null}}})"); }, {}},
    {"ADebugCopyWithBoth", [](Scene& s) { s.copy_pod(0); }, {}},
    {"ADebugCopyThatAgentsWaitFor", [](Scene& s) { s.copy_pod(0); for (int i : {0, 1, 2}) s.unhush(i, "peer_refused", "debug"); },
     {{peer_no_member, warning, "pg-0", "takes debug for a peer"}}},
    {"ADebugCopyThatTakesClients", [](Scene& s) { s.copy_pod(0); s.service(kPrimarySelector, {"pg-0", "debug"}); },
     {{service_to_stray, failure, "", "sends clients to debug"}}},

    {"AServiceForAnotherRole", [](Scene& s) { s.service(R"({"cluster-name":"pg","role":"master"})"); },
     {{service_selector, failure, "", "role label"}}},
    {"ServicesForOthers",
     [](Scene& s) {
       s.service(R"({"cluster-name":"pg","role":"replica"})");
       s.service(R"({"cluster-name":"pg","app":"pooler","role":"master"})");
     }, {}},
    {"AServiceThatSelectsAStandby", [](Scene& s) { s.service(kPrimarySelector); s.pod(1, R"({"metadata":{"labels":{"role":"primary"}}})"); },
     {{service_to_standby, failure, "pg-1", "not the primary"}}},
    {"EndpointsThatNameAnother", [](Scene& s) { s.service(Service{.name = "pg"}); s.pod(0, R"({"status":{"podIP":"10.9.9.9"}})"); },
     {{service_endpoints, failure, "", "do not name the primary"}}},

    {"ACrashingAgentIsOneCause", [](Scene& s) { crash_agent(s, 1); s.unready(1); }, {{sidecar_down, failure, "pg-1", "CrashLoopBackOff"}}},
    {"ADeadAgentInAReadyPrimary", [](Scene& s) { crash_agent(s, 0); s.service(kPrimarySelector); },
     {{sidecar_down, failure, "pg-0", "(CrashLoopBackOff). The pod is still Ready."}}},
    {"ADeadAgentInAnUnreadyPrimary", [](Scene& s) { crash_agent(s, 0); s.unready(0); s.service(kPrimarySelector, {}); },
     {{sidecar_down, failure, "pg-0", "New clients of the Service pg-rw cannot connect"}}},
    {"OneBadImageInBothSidecars", [](Scene& s) { crash_agent(s, 1); s.container(1, "patroni-hush-spare", kCrashing); },
     {{sidecar_down, failure, "pg-1", "spare"}}},
    {"AFailedPullLooksLikeAnAgentThatHasEnded",
     [](Scene& s) { crash_agent(s, 1); s.container(1, "patroni-hush", R"({"state":{"waiting":null,"terminated":{"exitCode":0,"reason":"Completed"}}})"); },
     {{sidecar_down, failure, "pg-1", "has not started with the image"}}},
    {"ASpareBetweenTwoCrashes", [](Scene& s) { crash_loop(s, "patroni-hush-spare", 137); }, {{sidecar_restarts, failure, "pg-1", "7 times"}}},
    {"AnAgentThatKeepsExitingCleanly", [](Scene& s) { crash_loop(s, "patroni-hush", 0); s.unhush(0, "peer_unreachable", "pg-1"); },
     {{sidecar_restarts, failure, "pg-1", "7 times"}}},
    {"PatroniBetweenTwoCrashes", [](Scene& s) { crash_loop(s, "patroni", 1); }, {{patroni_restarts, failure, "pg-1", "7 times"}}},
    {"RestartsLongAgo", [](Scene& s) { crash_loop(s, "patroni-hush", 1, "00:58:10"); }, {}},
    {"RestartsThatANewImageEnded",
     [](Scene& s) {
       crash_loop(s, "patroni-hush", 1);
       s.pod(1, R"({"metadata":{"managedFields":[{"time":"1970-01-01T01:59:57Z",
           "fieldsV1":{"f:spec":{"f:initContainers":{"k:{\"name\":\"patroni-hush\"}":{"f:image":{}}}}}}]}})");
     }, {}},

    {"AStaleReportSaysNothing", [](Scene& s) { s.unhush(1, "bypassed"); s.report(1, R"({"reportedAt":"1970-01-01T01:50:00Z"})"); },
     {{no_report, failure, "pg-1", "10m old"}}},
    {"ANewerFormat", [](Scene& s) { s.report(1, R"({"formatVersion":2})"); }, {{unreadable_report, failure, "pg-1", ""}}},
    {"ABypassIsOneCause", [](Scene& s) { s.unhush(1, "bypassed"); for (int i : {0, 2}) s.unhush(i, "peer_refused", "pg-1"); },
     {{bypassed, failure, "pg-1", "bypasses"}}},
    {"AClosedPortIsOneCause", [](Scene& s) { for (int i : {0, 2}) s.unhush(i, "peer_unreachable", "pg-1"); },
     {{peer_unreachable, failure, "pg-0", "the agent of pg-1"}}},
    {"APortThatIsClosedInAll", [](Scene& s) { for (int i : {0, 1, 2}) s.unhush(i, "peer_unreachable", i == 0 ? "pg-1" : "pg-0"); },
     {{peer_unreachable, failure, "pg-0", "the agent of pg-1"}}},
    {"RelayInOneMember", [](Scene& s) { s.unhush(1, "relay"); s.unhush(0, "peer_unreachable", "pg-1"); },
     {{switched_off, warning, "pg-1", "relay mode"}}},
    {"ASwitchToOffThatHangs", [](Scene& s) { s.unhush(1, "switching_off"); s.report(1, R"({"mode":"off"})"); },
     {{switching_off, failure, "pg-1", "not complete"}}},
    {"ARefusedLogin", [](Scene& s) { s.report(1, R"({"postgresRefusal":"role x does not exist"})"); },
     {{login_refused, warning, "pg-1", "role x does not exist"}}},
    {"Landlock", [](Scene& s) { for (int i : {0, 1, 2}) s.report(i, fmt::format(R"({{"landlockAbi":{}}})", 3 * i)); },
     {{unconfined, remark, "pg-0", "no Landlock"}, {unconfined, remark, "pg-1", "version 3"}}},
}; }
// clang-format on

class Assess : public testing::TestWithParam<Case> {
 protected:
  Assess() {
    Scene scene;
    GetParam().arrange(scene);
    facts_ = scene.facts();
  }

  doctor::Facts facts_;
};

TEST_P(Assess, FindsEachCauseOnce) {
  ASSERT_EQ(facts_.snapshot.clusters.size(), 1);
  EXPECT_EQ(facts_.snapshot.clusters[0].members.size(), 3);
  std::vector<Finding> found = assess(facts_.snapshot.clusters[0]);
  std::erase_if(found, [](const Finding& each) { return each.secondary; });
  std::string all;
  for (const Finding& each : found) all += each.member + ": " + each.text + "\n";
  ASSERT_EQ(found.size(), GetParam().causes.size()) << all;
  for (std::size_t i = 0; i < found.size(); ++i) {
    const Expected& wanted = GetParam().causes[i];
    EXPECT_EQ(std::tie(found[i].fault, found[i].severity, found[i].member),
              std::tie(wanted.fault, wanted.severity, wanted.member))
        << all;
    EXPECT_THAT(found[i].text, testing::HasSubstr(wanted.words));
  }
}

TEST_P(Assess, DoctorAndStatusAgree) {
  std::vector<doctor::Check> checks = doctor::check_databases(facts_);
  std::ranges::move(doctor::check_agents(facts_), std::back_inserter(checks));
  std::ptrdiff_t issues = 0;
  for (const doctor::Check& check : checks) {
    for (const doctor::Issue& issue : check.issues) {
      if (issue.verdict == doctor::Verdict::ok) continue;
      ++issues;
      EXPECT_THAT(issue.fix, testing::Not(testing::AnyOf("", testing::HasSubstr("label namespace"),
                                                         testing::HasSubstr("rollout -n"))));
    }
  }
  const auto& causes = GetParam().causes;
  EXPECT_EQ(issues, std::ssize(causes) - std::ranges::count(causes, remark, &Expected::severity));
  const auto is_problem = [](const Expected& each) {
    return each.severity == warning || each.severity == failure;
  };
  EXPECT_EQ(std::ranges::any_of(status::rows_of(facts_.snapshot, kNow), &status::Row::problem),
            std::ranges::any_of(causes, is_problem));
}

INSTANTIATE_TEST_SUITE_P(Table, Assess, testing::ValuesIn(cases()),
                         [](const auto& each) { return each.param.name; });

TEST(TwoReadings, ShowWhetherTheLockAndTheStandbysMove) {
  Scene scene;
  scene.lock(R"({"renewTime":"1970-01-01T01:50:00Z"})");
  scene.rest(1, R"({"xlog":{"replayed_location":104850000}})");
  const Cluster earlier = scene.facts().snapshot.clusters[0];
  scene.lock(R"({"renewTime":"1970-01-01T01:50:10Z"})");
  EXPECT_THAT(assess(scene.facts().snapshot.clusters[0], {.earlier = &earlier}), testing::IsEmpty());
  scene.rest(0, R"({"xlog":{"location":104860000}})");
  EXPECT_THAT(assess(scene.facts().snapshot.clusters[0], {.earlier = &earlier}),
              testing::ElementsAre(testing::Field(&Finding::text, testing::HasSubstr("made no progress"))));
}

}  // namespace
}  // namespace hush::snapshot
