#include <algorithm>
#include <string>

#include <gmock/gmock.h>

#include "tools/doctor/agent_checks.hpp"
#include "tools/doctor/installation_checks.hpp"
#include "tools/doctor/pods.hpp"
#include "tools/doctor/quota.hpp"

// What a real cluster can show is in test/e2e/tools.
namespace hush::doctor {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

TEST(Doctor, KnowsTheProvidersVersionStrings) {
  EXPECT_EQ(check_version("v1.30.0").verdict(), Verdict::ok);
  EXPECT_EQ(check_version("v1.100.2+k3s1").verdict(), Verdict::ok);
  EXPECT_EQ(check_version("v1.29.15-eks-4096722").verdict(), Verdict::failure);
  EXPECT_EQ(check_version("").verdict(), Verdict::unknown);
}

TEST(Doctor, ExitCodeFollowsTheWorstVerdict) {
  const auto with = [](Verdict verdict) { return Check{.issues = {{verdict}}}; };
  EXPECT_EQ(exit_code({Check(), with(Verdict::warning)}), 0);
  EXPECT_EQ(exit_code({with(Verdict::unknown), with(Verdict::warning)}), 3);
  EXPECT_EQ(exit_code({with(Verdict::unknown), with(Verdict::failure)}), 1);
}

TEST(Doctor, SaysTheSameThingOnce) {
  const Check check{"id",
                    "It holds",
                    {{Verdict::failure, "a", "Bad.", "Mend."},
                     {Verdict::failure, "b", "Worse.", "Mend."},
                     {Verdict::failure, "c", "Bad.", "Mend."}}};
  EXPECT_EQ(to_text({check}, {}),
            "FAIL  It holds\n      a and c: Bad.\n      b: Worse.\n      Fix: Mend.\n\n1 check failed.\n");
}

TEST(Doctor, GivesAFixThatNamesThePodForTheFirstOfThem) {
  const Check check{"id",
                    "It holds",
                    {{Verdict::warning, "db/a", "Bad.", "See `logs a`."},
                     {Verdict::warning, "db/b", "Bad.", "See `logs b`."}}};
  EXPECT_EQ(to_text({check}, {}),
            "warn  It holds\n      db/a and db/b: Bad.\n      Fix: See `logs a`.\n\nNo check failed, but 1 "
            "check warned.\n");
}

TEST(Doctor, BelievesNothingThatAStaleReportSays) {
  Facts facts;
  facts.now = wall_time(600);
  facts.pods.push_back(
      {.object = parse_json(
           R"({"status":{"initContainerStatuses":[{"name":"patroni-hush","state":{"running":{}}}]}})"),
       .name = "db/pg-0",
       .has_agent = true,
       .summary = {.has_agent = true}});
  facts.members->push_back(
      {.name_space = "db", .name = "pg-0", .readable = true, .hushed = true, .heartbeat = 2min});
  const std::vector<Check> checks = check_agents(facts);
  EXPECT_THAT(to_text(checks, {}), HasSubstr("db/pg-0: The last report is 10m old."));
  EXPECT_EQ(std::ranges::count(checks, "peers", &Check::id), 0);
}

// Two members that are hushed.
class Agents : public testing::Test {
 protected:
  Agents() {
    facts_.version = "v1.35.5";
    for (const std::string name : {"pg-0", "pg-1"}) {
      boost::json::value pod =
          parse_json(R"({"metadata":{"namespace":"db","labels":{"patroni-hush/agent":"true"}},
          "spec":{"nodeName":"n","initContainers":[{"name":"patroni-hush","image":"hush:1",
                                                    "restartPolicy":"Always"}]}})");
      pod.at("metadata").as_object()["name"] = name;
      facts_.pods.push_back(recognise(pod, {}).value());
      facts_.members->push_back({.name_space = "db", .name = name, .readable = true, .hushed = true});
    }
  }

  status::Member& report(std::size_t index) { return facts_.members->at(index); }
  std::string text() const { return to_text(check_agents(facts_), {.columns = 1000}); }

  Facts facts_;
};

TEST_F(Agents, APeerWhoseNodeIsDownIsNoClosedPort) {
  report(0).hushed = false;
  report(0).reason = "peer_unreachable";
  report(0).reason_peer = "pg-1";
  EXPECT_THAT(text(), HasSubstr("Allow TCP port 9548"));
  facts_.pods[1].summary.ready = false;
  EXPECT_THAT(text(), AllOf(HasSubstr("db/pg-1: The pod is not Ready."), Not(HasSubstr("Allow TCP"))));

  facts_.leaving.push_back(facts_.pods[1]);
  facts_.pods.pop_back();
  report(0).absent_peers = {"pg-1"};
  EXPECT_THAT(text(),
              AllOf(HasSubstr("db/pg-1: The pod is not Ready, and is absent"), Not(HasSubstr("Allow TCP"))));
  EXPECT_EQ(exit_code(check_agents(facts_)), 0);
}

TEST_F(Agents, TheModeIsShownWithItsSource) {
  report(0).hushed = false;
  report(0).reason = report(0).mode = "off";
  report(0).mode_source = "patroni";
  report(0).spare = "down";
  EXPECT_THAT(text(), HasSubstr("db/pg-0: The mode is off, from hush.mode in Patroni's configuration."));
  EXPECT_EQ(exit_code(check_agents(facts_)), 0);
}

TEST_F(Agents, ASwitchToOffThatHangsAndAnUntrustedAgentFail) {
  report(0).hushed = report(1).hushed = false;
  report(0).mode = "off";
  report(0).reason = "switching_off";
  report(1).reason = "untrusted";
  EXPECT_THAT(text(), AllOf(HasSubstr("db/pg-0: The switch to off is not complete"),
                            Not(HasSubstr("The mode is off")), HasSubstr("db/pg-1: Patroni does not trust"),
                            HasSubstr("2 checks failed")));
}

TEST_F(Agents, ACrashLoopIsFoundBetweenTwoCrashes) {
  facts_.pods[0].object.as_object()["status"] =
      parse_json(R"({"initContainerStatuses":[{"name":"patroni-hush",
      "restartCount":4,"state":{"running":{}},
      "lastState":{"terminated":{"exitCode":137,"reason":"OOMKilled","finishedAt":"1970-01-01T00:00:00Z"}}}]})");
  const auto found = [&] { return to_text(check_installation(facts_), {.columns = 1000}); };
  EXPECT_THAT(found(), HasSubstr("db/pg-0: The agent's container keeps restarting (OOMKilled)"));
  facts_.now += 1h;
  EXPECT_THAT(found(), Not(HasSubstr("keeps restarting")));
}

TEST_F(Agents, WithNoWebhookAnOldImageShowsInItsVersion) {
  report(0).agent_version = "0.0.9";
  report(1).agent_version = "99.0.0";
  EXPECT_THAT(text(), AllOf(HasSubstr("db/pg-0: The agent's image hush:1 has version 0.0.9"),
                            Not(HasSubstr("db/pg-1"))));
}

TEST_F(Agents, OurPolicyMustNotBeTheOnlyOneInADirection) {
  Network network;
  network.policies.push_back(
      parse_json(R"({"metadata":{"name":"theirs"},"spec":{"policyTypes":["Ingress"]}})"));
  network.policies.push_back(
      parse_json(R"({"metadata":{"name":"ours","labels":{"app.kubernetes.io/name":"patroni-hush"}},
      "spec":{"policyTypes":["Ingress","Egress"]}})"));
  facts_.networks.emplace("db", network);
  EXPECT_THAT(text(), AllOf(HasSubstr("NetworkPolicy ours selects the pod for egress"),
                            Not(HasSubstr("for ingress"))));
  EXPECT_EQ(exit_code(check_agents(facts_)), 1);
}

TEST(PeerPort, IsOpenByKubernetesRules) {
  const auto pod = parse_json(R"({"metadata":{"labels":{"app":"db"}},"status":{"podIP":"10.1.2.3"}})");
  const auto open = [&](const std::string& rule, const std::string& selector = "{}") {
    Network network{.namespace_labels = parse_json(R"({"team":"data"})")};
    network.policies.push_back(parse_json(R"({"spec":{"policyTypes":["Ingress"],"podSelector":)" + selector +
                                          R"(,"ingress":[)" + rule + "]}}"));
    EXPECT_TRUE(network.policies.back().is_object()) << rule;
    return closed_peer_port(network, pod, pod).empty();
  };
  EXPECT_FALSE(open(""));
  EXPECT_TRUE(open("", R"({"matchLabels":{"app":"web"}})"));
  EXPECT_FALSE(open("", R"({"matchExpressions":[{"key":"tier","operator":"NotIn","values":["web"]}]})"));
  EXPECT_TRUE(open("{}"));
  EXPECT_TRUE(open(R"({"ports":[{"port":9000,"endPort":9548}]})"));
  EXPECT_TRUE(open(R"({"ports":[{"protocol":"TCP"}]})"));
  EXPECT_FALSE(open(R"({"ports":[{"port":9548,"protocol":"UDP"},{"port":"postgres"}]})"));
  EXPECT_TRUE(open(R"({"from":[{"namespaceSelector":{"matchLabels":{"team":"data"}}}]})"));
  EXPECT_FALSE(open(R"({"from":[{"namespaceSelector":{},"podSelector":{"matchLabels":{"app":"web"}}}]})"));
  EXPECT_TRUE(open(R"({"from":[{"ipBlock":{"cidr":"10.0.0.0/8"}}]})"));
  EXPECT_FALSE(open(R"({"from":[{"ipBlock":{"cidr":"10.0.0.0/8","except":["10.1.0.0/16"]}}]})"));
}

TEST(Quota, MustHoldAllTheAgentsAtOnce) {
  const auto pod = parse_json(
      R"({"spec":{"initContainers":[{"name":"patroni-hush","resources":{"requests":{"cpu":"100m"}}}]}})");
  const auto quota = parse_json(
      R"({"status":{"hard":{"requests.cpu":"2","pods":"3"},"used":{"requests.cpu":"1700m","pods":"3"}}})");
  Usage usage;
  for (int i = 0; i < 3; ++i) add_agent_usage(usage, pod);
  EXPECT_THAT(check_quota(quota, usage), IsEmpty());
  add_agent_usage(usage, pod);
  EXPECT_EQ(check_quota(quota, usage).at(0).problem,
            "The agents need 400m of requests.cpu, and this quota has 300m left.");
}

}  // namespace
}  // namespace hush::doctor
