#include "tools/doctor/checks.hpp"

#include <string>

#include <gmock/gmock.h>

#include "tools/doctor/api_address.hpp"

// What a real cluster can show is in test/e2e/tools.
namespace hush::doctor {
namespace {

using testing::HasSubstr;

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

TEST(Doctor, HeadsAFailureByItsFaultAndSaysItOnce) {
  const Check check{"id",
                    "It holds",
                    {{Verdict::failure, "a", "Bad.", "Mend."},
                     {Verdict::failure, "b", "Worse.", "Mend."},
                     {Verdict::failure, "c", "Bad.", "Mend."}}};
  EXPECT_EQ(to_text({check}, {}),
            "FAIL  a and c: Bad.\nFAIL  b: Worse.\n      Fix: Mend.\n\n1 check failed.\n");
}

TEST(Doctor, GivesAFixThatNamesThePodForTheFirstOfThem) {
  const Check check{"id",
                    "It holds",
                    {{Verdict::warning, "db/a", "Bad.", "See `logs a`."},
                     {Verdict::warning, "db/b", "Bad.", "See `logs b`."}}};
  EXPECT_EQ(to_text({check}, {}),
            "warn  db/a and db/b: Bad.\n      Fix: See `logs a`.\n\nNo check failed, but 1 "
            "check warned.\n");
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

TEST(NetworkPolicy, OursMustNotBeTheOnlyOneInADirection) {
  Network network;
  network.policies.push_back(
      parse_json(R"({"metadata":{"name":"theirs"},"spec":{"policyTypes":["Ingress"]}})"));
  network.policies.push_back(
      parse_json(R"({"metadata":{"name":"ours","labels":{"app.kubernetes.io/name":"patroni-hush"}},
      "spec":{"policyTypes":["Ingress","Egress"]}})"));
  EXPECT_THAT(isolated_by_us(network, {}),
              testing::ElementsAre(testing::Field(
                  &Issue::problem, HasSubstr("NetworkPolicy ours selects the pod for egress"))));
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

}  // namespace
}  // namespace hush::doctor
