#include <algorithm>
#include <string>

#include <gmock/gmock.h>

#include "tools/doctor/agent_checks.hpp"
#include "tools/doctor/installation_checks.hpp"
#include "tools/doctor/quota.hpp"

// What a real cluster can show is in test/e2e/tools.
namespace hush::doctor {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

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

TEST(Doctor, BelievesNothingThatAStaleReportSays) {
  Facts facts;
  facts.now = wall_time(600);
  facts.pods.push_back(
      {.object = parse_json(
           R"({"status":{"initContainerStatuses":[{"name":"patroni-hush","state":{"running":{}}}]}})"),
       .name = "db/pg-0",
       .has_agent = true});
  facts.members->push_back(
      {.name_space = "db", .name = "pg-0", .readable = true, .hushed = true, .heartbeat = 2min});
  const std::vector<Check> checks = check_agents(facts);
  EXPECT_THAT(to_text(checks, {}), HasSubstr("db/pg-0: The last report is 10m old."));
  EXPECT_EQ(std::ranges::count(checks, "peers", &Check::id), 0);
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
