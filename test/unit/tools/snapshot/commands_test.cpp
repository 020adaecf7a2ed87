#include "tools/doctor/checks.hpp"
#include "tools/snapshot/scene.hpp"
#include "tools/status/listing.hpp"

// What `status` and `doctor` make of a snapshot, beyond the findings.
namespace hush::snapshot {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

std::string listed(const Snapshot& snapshot) {
  return status::to_text(status::rows_of(snapshot, kNow), snapshot.strays, {}, {.columns = 1000});
}

std::string diagnosis(const doctor::Facts& facts) {
  std::string text;
  for (const auto check : {doctor::check_databases, doctor::check_installation, doctor::check_agents})
    text += doctor::to_text(check(facts), {.columns = 1000});
  return text;
}

TEST(Status, ShowsThePresentLagOrWhatTheReportReallySays) {
  Scene scene;
  scene.ask_nobody();
  scene.report(2, R"({"lagBytes":"33554432","lagSeconds":4,"lagThresholdBytes":"1048576"})");
  Snapshot snapshot = scene.facts().snapshot;
  EXPECT_THAT(listed(snapshot),
              AllOf(ContainsRegex("pg-1 .* under 16 MiB "), HasSubstr("about 32 MiB (4s)")));

  auto& members = snapshot.clusters[0].members;
  members[1].listed_lag = {.replay = {8 << 20}};
  members[2].listed_lag = Lag();
  EXPECT_THAT(listed(snapshot), AllOf(ContainsRegex("pg-1 .* 8.0 MiB "), ContainsRegex("pg-2 .* 0 B ")));

  // What an older Patroni lists is no proof that replay keeps up.
  members[1].listed_lag = members[2].listed_lag = {.of_receipt = true};
  EXPECT_THAT(listed(snapshot), AllOf(HasSubstr("under 16 MiB"), HasSubstr("about 32 MiB")));
}

TEST(Status, MarksSynchronousStandbysAndWhatThePodsShow) {
  Scene scene;
  scene.config(R"({"synchronous_mode":true})");
  scene.synchronous_standby("pg-1");
  scene.container(2, "patroni-hush", kCrashing);
  scene.unhush(0, "switching_off");
  scene.report(0, R"({"mode":"off","modeSource":"annotation"})");
  scene.copy_pod(0);
  EXPECT_THAT(
      listed(scene.facts().snapshot),
      AllOf(ContainsRegex("pg-1 [^\n]* streaming \\(sync\\)"), ContainsRegex("pg-2 [^\n]* no: agent_down"),
            HasSubstr("off (annotation, pending)"), HasSubstr("debug: The pod looks like Patroni's"),
            HasSubstr("3 members in 1 cluster: 1 hushed")));
}

TEST(Status, WithoutPodsAReportIsLeftBehindOnceItHasNoOwnerAndIsStale) {
  Snapshot snapshot{.orphans = {{.name = "pg-0", .readable = true, .hushed = true, .reported_at = kNow}}};
  EXPECT_THAT(listed(snapshot), HasSubstr("no: pod_gone"));
  snapshot.unread["pods"] = "forbidden";
  EXPECT_THAT(listed(snapshot), HasSubstr("1 hushed"));
  snapshot.orphans[0].reported_at -= 1h;
  EXPECT_THAT(listed(snapshot), AllOf(HasSubstr("(stale)"), HasSubstr("no: pod_gone")));
}

TEST(DoctorsFixes, OfferRelayFirstAndStateThePriceOfOff) {
  Scene scene;
  scene.lock(R"({"renewTime":"1970-01-01T01:50:00Z"})");
  scene.unhush(1, "off");
  scene.report(1, R"({"mode":"off","modeSource":"patroni"})");
  EXPECT_THAT(
      diagnosis(scene.facts()),
      AllOf(
          ContainsRegex(
              "annotate pod pg-0 pg-1 pg-2 patroni-hush/mode=relay.*last resort is the mode off.*switchover"),
          HasSubstr("set the mode to hush in hush.mode"),
          HasSubstr("`patroni-hush rollout pg -n db` does that")));
}

TEST(DoctorsChecks, ClaimNothingThatAnotherFaultMakesUntrue) {
  Scene scene;
  scene.container(0, "patroni-hush", kCrashing);
  scene.service(R"({"cluster-name":"pg","role":"primary"})");
  EXPECT_THAT(diagnosis(scene.facts()),
              AllOf(HasSubstr("ok    The Services lead"), Not(HasSubstr("cannot connect"))));
  scene.unready(0);
  EXPECT_THAT(diagnosis(scene.facts()),
              AllOf(Not(HasSubstr("The Services lead")), Not(HasSubstr("pods are Ready")),
                    HasSubstr("patch service pg-rw")));
}

TEST(DoctorsChecks, NameHowAPodDiffersFromItsSuccessor) {
  Scene scene;
  scene.pod(0,
            R"({"metadata":{"annotations":{"patroni-hush/injected":"patroni","patroni-hush/stamp":"a"}}})");
  doctor::Facts facts = scene.facts();
  json::value& next = facts.next_pods["0"].pod = facts.manifests["0"];
  EXPECT_THAT(diagnosis(facts), HasSubstr("ok    No pod is known to differ"));
  set(next.at_pointer("/metadata/annotations"), "patroni-hush/settings", R"({"log-level":"debug"})");
  EXPECT_THAT(diagnosis(facts),
              AllOf(HasSubstr("would inject now: log-level=debug."), HasSubstr("pg -n db --in-place-only")));
  set(next.at_pointer("/metadata/annotations"), "patroni-hush/stamp", "b");
  EXPECT_THAT(diagnosis(facts), HasSubstr("needs a new pod"));
}

TEST(DoctorsChecks, NeverAdviseOptingInAfterAnOptOut) {
  Scene scene;
  scene.pod(2, R"({"spec":{"initContainers":[]}})");
  scene.unhush(0, "peer_no_agent", "pg-2");
  scene.report(1, R"({"reportedAt":"1970-01-01T01:00:00Z"})");
  for (const char* holder : {"{}", R"({"metadata":{"labels":{"patroni-hush/inject":"false"}}})"}) {
    doctor::Facts facts = scene.facts();
    facts.namespaces.at("db") = parse_json(holder);
    EXPECT_THAT(diagnosis(facts),
                AllOf(HasSubstr("db/pg-0 and db/pg-1: The pod has an agent, but is no longer opted in"),
                      HasSubstr("--remove"), Not(HasSubstr("inject=")), Not(HasSubstr("The peer")),
                      Not(HasSubstr("last report"))));
  }
}

TEST(DoctorsChecks, RemarkOnAMissingSlicePolicy) {
  Scene scene;
  scene.service(Service{.name = "pg", .mirrored_renewal = kNow});
  doctor::Facts facts = scene.facts();
  EXPECT_THAT(diagnosis(facts), HasSubstr("warn  db/pg: Each renewal of the lock"));
  facts.slice_policy = doctor::SlicePolicy::not_supported;
  EXPECT_THAT(diagnosis(facts), AllOf(HasSubstr("note  This API server has no MutatingAdmissionPolicy"),
                                      Not(HasSubstr("warn  db/pg"))));
}

TEST(DoctorsChecks, WithNoWebhookAnOldImageShowsInItsVersion) {
  Scene scene;
  scene.report(0, R"({"agentVersion":"0.0.9"})");
  scene.report(1, R"({"agentVersion":"99.0.0"})");
  EXPECT_THAT(diagnosis(scene.facts()),
              HasSubstr("warn  db/pg-0: The agent's image hush:1 has version 0.0.9"));
}

}  // namespace
}  // namespace hush::snapshot
