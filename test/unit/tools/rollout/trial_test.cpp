#include "tools/rollout/trial.hpp"

#include <boost/json/serialize.hpp>

#include "tools/rollout/scene.hpp"

namespace hush::rollout {
namespace {

TEST(Trial, EndsAtTheFirstSignOfFailure) {
  const auto judge = [](std::string_view status, std::string_view image = "a:1", Duration age = 1s) {
    json::value pod = parse_json(fmt::format(R"({{"spec": {{"nodeName": "n"}}, "status": {{{}}}}})", status));
    if (!image.empty()) put(pod, "/spec/initContainers/0", {{"name", "trial"}, {"image", image}});
    const Trial trial = judge_trial(pod, age, 1min);
    return trial.ended ? trial.fault : "going";
  };
  const auto in_state = [&](std::string_view state) {
    return judge(fmt::format(R"("initContainerStatuses": [{{"name": "trial", "state": {{{}}}}}])", state));
  };
  EXPECT_EQ(in_state(R"("waiting": {"reason": "ContainerCreating"})"), "going");
  EXPECT_EQ(in_state(R"("terminated": {"exitCode": 0})"), "");
  EXPECT_THAT(in_state(R"("terminated": {"exitCode": 126})"), HasSubstr("exit code 126"));
  EXPECT_THAT(in_state(R"("waiting": {"reason": "ErrImagePull"})"), HasSubstr("ErrImagePull"));
  EXPECT_THAT(judge(R"("phase": "Failed", "message": "OutOfpods")"), HasSubstr("OutOfpods"));
  EXPECT_THAT(judge("", "a:1", 2min), HasSubstr("within 60s"));
  EXPECT_EQ(judge("", ""), "");
}

TEST(Trial, TakesTheMembersLabelsButNeverPassesForAMember) {
  Scene scene("", "a:1");
  scene.cluster.identity.key = {{"scope", "db"}};
  const std::string_view instance = "postgres-operator.crunchydata.com/instance";
  put(scene.admission(1).manifests.stateful_set, "/spec/template/metadata/labels",
      {{"scope", "db"}, {"team", "pay"}, {instance, "db-x"}});
  std::vector<std::string> teams;
  for (const TrialStyle& style : trial_styles(scene.next_pod(1))) {
    const json::value pod = trial_pod(scene.cluster.identity, scene.admission(1).manifests, style, true);
    teams.push_back(JsonView(pod).label("team").str());
    EXPECT_NE(JsonView(pod).label("scope").text(), "db");
    EXPECT_NE(JsonView(pod).label(instance).text(), "db-x");
    EXPECT_EQ(image_of(pod, kTrialContainer), "a:1");
  }
  EXPECT_THAT(teams, ElementsAre("", "patroni-hush-trial", "pay", "pay"));
}

TEST(Trial, OfARemovalDoesNotNameOurImage) {
  Scene scene("ours:1", "");
  const json::value pod = trial_pod(scene.cluster.identity, scene.admission(1).manifests,
                                    trial_styles(scene.next_pod(1)).at(0), true);
  EXPECT_THAT(json::serialize(pod), testing::Not(HasSubstr("ours:1")));
}

}  // namespace
}  // namespace hush::rollout
